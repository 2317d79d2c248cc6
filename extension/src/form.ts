import { Parameter } from './api';
import { element } from './dom';

/** A field for each declared parameter. The server checks the values, as it does for the command line. */
export class ParameterForm {
  readonly node = element('details', { className: 'mmr-parameters', open: true, hidden: true });
  private fields = new Map<Parameter, HTMLInputElement | HTMLSelectElement>();

  /** The values that differ from their defaults. */
  get changed(): Record<string, string> {
    const fields = [...this.fields].filter(([parameter, field]) => field.value !== parameter.default);
    return Object.fromEntries(fields.map(([parameter, field]) => [parameter.name, field.value]));
  }

  /** Follow the page's declaration, keeping whatever has been typed. */
  show(parameters: Parameter[]): void {
    if (JSON.stringify(parameters) === JSON.stringify([...this.fields.keys()])) {
      return;
    }
    const typed = new Map(Object.entries(this.changed));
    this.fields = new Map(parameters.map(each => [each, fieldFor(each, typed.get(each.name) ?? each.default)]));
    const rows = [...this.fields].map(([{ name, description, allowed }, field]) =>
      element('label', {}, element('code', {}, name), field, element('span', {}, `${description} (${allowed})`))
    );
    this.node.replaceChildren(element('summary', {}, 'Parameters'), element('div', {}, ...rows));
    this.node.hidden = !parameters.length;
  }
}

function fieldFor({ name, choices }: Parameter, value: string): HTMLInputElement | HTMLSelectElement {
  return choices
    ? element('select', { name }, ...choices.map(choice => new Option(choice, choice, false, choice === value)))
    : element('input', { name, value, spellcheck: false });
}

import { PathExt } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { Widget } from '@lumino/widgets';
import { Draft, Failure, Server, Status } from './api';
import { button, element, sentence } from './dom';
import { ParameterForm } from './form';
import { preview } from './preview';

const FORMATS = { html: 'Web page', pdf: 'PDF', docx: 'Word', gfm: 'Markdown' };
const POLL_MILLISECONDS = 250;

/** The panel beside a source: its parameters, the progress of a render, and then the page or the failure. */
export class RenderPanel extends Widget {
  private form = new ParameterForm();
  private format = element(
    'select',
    { ariaLabel: 'Format' },
    ...Object.entries(FORMATS).map(([to, name]) => new Option(name, to))
  );
  private start = element('button', { className: 'mmr-button mmr-primary' }, 'Render');
  private stop = button('Cancel', () => (this.cancelled = true));
  private bar = element('progress', { ariaLabel: 'Progress' });
  private status = element('span', { className: 'mmr-status', role: 'status' });
  private failure = element('div', { className: 'mmr-failure', role: 'alert' });
  private result = element('div', { className: 'mmr-result' });
  private cancelled = false;
  private running = false;

  constructor(
    private server: Server,
    private documents: IDocumentManager,
    private draft: () => Draft
  ) {
    super();
    this.addClass('mmr-render');
    const onsubmit = (event: Event) => {
      event.preventDefault();
      void this.render();
    };
    const actions = element(
      'div',
      { className: 'mmr-actions' },
      this.format,
      this.start,
      this.stop,
      this.bar,
      this.status
    );
    this.node.append(element('form', { onsubmit }, this.form.node, actions), this.failure, this.result);
    this.setRunning(false);
    this.status.textContent = 'The report is written beside its source, which is left as it is.';
  }

  /** Read the parameters again, and put the keyboard on the button. */
  async refresh(): Promise<void> {
    try {
      this.form.show((await this.server.describe(this.draft())).parameters);
    } catch (error) {
      this.fail({ message: sentence(error) });
    }
    this.start.focus();
  }

  private async render(): Promise<void> {
    if (this.running) {
      return;
    }
    this.setRunning(true);
    this.failure.replaceChildren();
    this.status.textContent = 'Starting…';
    try {
      const draft = this.draft();
      this.form.show((await this.server.describe(draft)).parameters);
      const { id, output } = await this.server.render(draft, this.format.value, this.form.changed);
      await this.finish(await this.follow(id), output);
    } catch (error) {
      this.fail({ message: sentence(error) });
    }
    this.setRunning(false);
  }

  /** Show progress until the render ends. Closing the panel cancels it. */
  private async follow(id: string): Promise<Status> {
    while (!this.cancelled && !this.isDisposed) {
      const status = await this.server.status(id);
      if (status.state !== 'running') {
        return status;
      }
      if (status.cells) {
        Object.assign(this.bar, { max: status.cells, value: status.cell - 0.5 });
        this.status.textContent = `Running cell ${status.cell} of ${status.cells}${status.label && `: ${status.label}`}`;
      }
      await new Promise(resolve => setTimeout(resolve, POLL_MILLISECONDS));
    }
    return this.server.cancel(id);
  }

  private async finish(status: Status, output: string): Promise<void> {
    if (status.state === 'failed') {
      this.fail(status);
    } else if (status.state === 'done' && !this.isDisposed) {
      this.result.replaceChildren(await preview(this.documents, output, this.parent?.id ?? this.id));
      this.form.node.open = false;
      this.status.textContent = `Wrote ${PathExt.basename(output)}`;
    } else {
      this.status.textContent = 'Cancelled. Nothing was written.';
    }
  }

  private fail({ message, code, traceback }: Failure): void {
    this.status.textContent = this.result.firstChild
      ? 'Not rendered. The earlier report is unchanged.'
      : 'Not rendered.';
    this.failure.replaceChildren(element('p', {}, message));
    if (code) {
      const details = element('details', {}, element('summary', {}, 'Traceback'), element('pre', {}, traceback ?? ''));
      this.failure.append('In this cell:', element('pre', { className: 'mmr-cell' }, code), details);
    }
  }

  private setRunning(running: boolean): void {
    const focused = [this.start, this.stop].some(each => each === document.activeElement);
    this.running = this.start.hidden = running;
    this.stop.hidden = this.bar.hidden = !running;
    this.cancelled = false;
    this.bar.removeAttribute('value');
    if (focused) {
      (running ? this.stop : this.start).focus();
    }
  }
}

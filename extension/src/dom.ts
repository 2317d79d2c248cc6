import { LabIcon } from '@jupyterlab/ui-components';

/** Make an element. Strings become text and never markup, for they may come from a user's files. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(label: string, onclick: () => void, primary = false): HTMLButtonElement {
  return element('button', { type: 'button', className: `mmr-button${primary ? ' mmr-primary' : ''}`, onclick }, label);
}

export function sentence(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function icon(name: string, shapes: string): LabIcon {
  const pen = 'fill="none" stroke="#2b86cc" stroke-width="1.8" stroke-linecap="round" stroke-linejoin="round"';
  const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24"><g ${pen}>${shapes}</g></svg>`;
  return new LabIcon({ name: `mmreport:${name}`, svgstr });
}

export const modelIcon = icon(
  'model',
  '<path d="M3 3v18h18M7 11l13-7M7 17l13-2"/><path stroke="#e08a1e" d="M7 14l13-4.500"/>'
);
export const galleryIcon = icon(
  'gallery',
  '<path d="M12 6C10 4 6 4 2 4v14c4 0 8 0 10 2 2-2 6-2 10-2V4c-4 0-8 0-10 2v14"/>'
);
export const reportIcon = icon(
  'report',
  '<path d="M5 2h10l4 4v16H5zM9 7h3"/><path stroke="#e08a1e" d="M9 18v-3m3 3v-7m3 7v-5"/>'
);

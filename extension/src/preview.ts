import { PathExt } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { button, element } from './dom';

const VIEWERS: Record<string, string> = { '.pdf': 'PDF', '.md': 'Markdown Preview' };

/** Show a rendered file: a web page in a frame, and other formats in JupyterLab's own viewers or as a download. */
export async function preview(documents: IDocumentManager, path: string, beside: string): Promise<HTMLElement> {
  const name = PathExt.basename(path);
  const url = new URL(await documents.services.contents.getDownloadUrl(path), location.href);
  url.searchParams.set('at', String(Date.now()));
  if (/\.html?$/i.test(path)) {
    // Without allow-same-origin the page has no origin, and so no way to reach Lab's window, cookies or server.
    const frame = element('iframe', { className: 'mmr-preview', title: `Preview of ${name}` });
    frame.sandbox.add('allow-scripts');
    frame.referrerPolicy = 'same-origin';
    frame.src = url.href;
    return frame;
  }
  const card = element(
    'p',
    { className: 'mmr-file' },
    element('a', { href: url.href, download: name }, `Download ${name}`)
  );
  const viewer = VIEWERS[PathExt.extname(path)];
  if (viewer) {
    const open = () => documents.openOrReveal(path, viewer, undefined, { ref: beside, mode: 'tab-after' });
    card.prepend(button(`Open ${name}`, open));
    await documents.findWidget(path, viewer)?.context.revert();
    open();
  }
  return card;
}

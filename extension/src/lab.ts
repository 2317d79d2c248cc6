import { JupyterFrontEnd } from '@jupyterlab/application';
import { MainAreaWidget } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { DocumentRegistry } from '@jupyterlab/docregistry';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { LabIcon } from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';
import { Server, Subject } from './api';
import { element, galleryIcon, reportIcon } from './dom';
import { preview } from './preview';
import { RenderPanel } from './render';
import { chooseData, gallery } from './start';

/** What the commands do. */
export class Lab {
  private server: Server;
  private panels = new Map<string, MainAreaWidget>();

  constructor(
    private app: JupyterFrontEnd,
    private documents: IDocumentManager
  ) {
    this.server = new Server(app.serviceManager.serverSettings);
  }

  /** Have the server write a notebook, then open it and run it. */
  async openNotebook(subject: Subject): Promise<Widget> {
    const { path } = await this.server.newNotebook(subject);
    const panel = this.documents.openOrReveal(path, 'Notebook', { name: 'python3' }) as NotebookPanel;
    await Promise.all([panel.revealed, panel.sessionContext.ready]);
    const code = panel.content.widgets.filter(cell => cell.model.type === 'code');
    void NotebookActions.runCells(panel.content, code, panel.sessionContext);
    return panel;
  }

  async newAnalysis(folder: string): Promise<Widget | undefined> {
    const [listing, { examples }] = await Promise.all([
      this.app.serviceManager.contents.get(folder),
      this.server.catalogue()
    ]);
    const files = (listing.content as { path: string; type: string }[]).filter(item => item.type === 'file');
    const subject = await chooseData(
      folder,
      files.map(file => file.path),
      examples
    );
    return subject && this.openNotebook(subject);
  }

  async openGallery(open: (tutorial: string) => void): Promise<Widget> {
    const { tutorials } = await this.server.catalogue();
    const panel = this.reveal('gallery', 'Tutorials', galleryIcon, () => gallery(tutorials, open));
    requestAnimationFrame(() => panel.node.querySelector('button')?.focus());
    return panel;
  }

  /** Open the render panel beside a document. It reads the editor's text, and never saves it. */
  async openRenderer(source: Widget, context: DocumentRegistry.Context): Promise<void> {
    await context.ready;
    const draft = () => ({ path: context.path, source: context.isDisposed ? undefined : context.model.toString() });
    const make = () => new RenderPanel(this.server, this.documents, draft);
    const label = `Render ${PathExt.basename(context.path)}`;
    const panel = this.reveal(`render:${source.id}`, label, reportIcon, make, { ref: source.id, mode: 'split-right' });
    await (panel.content as RenderPanel).refresh();
  }

  /** Show a file that a widget wrote, given its path in the kernel. */
  async openReport(file: string): Promise<void> {
    const { path } = await this.server.locate(file);
    const make = () => new Widget({ node: element('div', { className: 'mmr-result' }) });
    const panel = this.reveal(`report:${path}`, PathExt.basename(path), reportIcon, make, { mode: 'split-right' });
    panel.content.node.replaceChildren(await preview(this.documents, path, panel.id));
  }

  /** Add a cell under the one that holds `node`. It is left for the user to run. */
  insertCell(node: Element, source: string): void {
    const panel = this.app.shell.currentWidget;
    if (panel instanceof NotebookPanel) {
      const index = panel.content.widgets.findIndex(cell => cell.node.contains(node)) + 1;
      panel.model?.sharedModel.insertCell(index, { cell_type: 'code', source, metadata: { trusted: true } });
      panel.content.activeCellIndex = index;
      void panel.content.scrollToItem(index);
    }
  }

  /** Bring a panel forward, making it first if it is not open. */
  private reveal(
    key: string,
    label: string,
    icon: LabIcon,
    make: () => Widget,
    place?: DocumentRegistry.IOpenOptions
  ): MainAreaWidget {
    const panel = this.panels.get(key) ?? new MainAreaWidget({ content: make() });
    if (!this.panels.has(key)) {
      this.panels.set(key, panel);
      panel.disposed.connect(() => this.panels.delete(key));
      panel.toolbar.hide();
      Object.assign(panel.title, { label, icon });
      this.app.shell.add(panel, 'main', place);
    }
    this.app.shell.activateById(panel.id);
    return panel;
  }
}

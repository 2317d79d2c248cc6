/** The commands, and the places that offer them. */
import { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Clipboard, ICommandPalette, showErrorMessage } from '@jupyterlab/apputils';
import { IDocumentManager } from '@jupyterlab/docmanager';
import { IDocumentWidget } from '@jupyterlab/docregistry';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { ToolbarButton } from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';
import { galleryIcon, modelIcon, reportIcon, sentence } from './dom';
import { Lab } from './lab';
import { DATA_FILE } from './start';

const PAGE = /\.(qmd|ipynb)$/i;
const CATEGORY = 'Mixed models';

function reported<T>(work: Promise<T>): Promise<T | void> {
  return work.catch((error: unknown) => showErrorMessage('mmreport', sentence(error)));
}

function addCommands(app: JupyterFrontEnd, lab: Lab, documents: IDocumentManager, browser: IDefaultFileBrowser): void {
  const { commands, shell } = app;
  const selected = (kind: RegExp) =>
    [...browser.selectedItems()].find(item => item.type !== 'directory' && kind.test(item.path));
  const contextOf = (widget?: Widget | null) => (widget ? documents.contextForWidget(widget) : undefined);
  const render = (widget?: Widget | null) => {
    const context = contextOf(widget);
    return widget && context && reported(lab.openRenderer(widget, context));
  };

  commands.addCommand('mmreport:new-analysis', {
    label: args => (args.isPalette ? 'New analysis with a mixed model' : 'New analysis'),
    caption: 'Build a mixed model of a table, step by step',
    icon: modelIcon,
    execute: () => reported(lab.newAnalysis(browser.model.path))
  });
  commands.addCommand('mmreport:gallery', {
    label: args => (args.isPalette ? 'Tutorials on mixed models' : 'Tutorials'),
    caption: 'Open a tutorial as a notebook',
    icon: galleryIcon,
    execute: () =>
      reported(lab.openGallery(tutorial => void reported(lab.openNotebook({ folder: browser.model.path, tutorial }))))
  });
  commands.addCommand('mmreport:fit', {
    label: 'Fit a mixed model',
    icon: modelIcon,
    isVisible: () => !!selected(DATA_FILE),
    execute: () => reported(lab.openNotebook({ data: selected(DATA_FILE)?.path ?? '' }))
  });
  commands.addCommand('mmreport:render', {
    label: 'Render report',
    icon: reportIcon,
    isEnabled: () => PAGE.test(contextOf(shell.currentWidget)?.path ?? ''),
    execute: () => render(shell.currentWidget)
  });
  commands.addCommand('mmreport:render-selected', {
    label: 'Render report',
    icon: reportIcon,
    isVisible: () => !!selected(PAGE),
    execute: () => render(documents.openOrReveal(selected(PAGE)?.path ?? ''))
  });

  for (const command of ['mmreport:fit', 'mmreport:render-selected']) {
    app.contextMenu.addItem({ command, selector: '.jp-DirListing-item[data-isdir="false"]', rank: 1.5 });
  }
  commands.addKeyBinding({ command: 'mmreport:render', keys: ['Accel Alt R'], selector: '.jp-Document' });

  app.docRegistry.addFileType({
    name: 'quarto',
    displayName: 'Quarto page',
    extensions: ['.qmd'],
    icon: reportIcon,
    mimeTypes: ['text/markdown']
  });
  for (const factory of ['Notebook', 'Editor']) {
    app.docRegistry.addWidgetExtension(factory, {
      createNew: (widget: IDocumentWidget, context) => {
        const button = new ToolbarButton({
          label: 'Render report',
          icon: reportIcon,
          onClick: () => void render(widget)
        });
        if (PAGE.test(context.path) && !widget.toolbar.insertAfter('cellType', 'mmreport', button)) {
          widget.toolbar.addItem('mmreport', button);
        }
        return button;
      }
    });
  }
}

/** Serve the buttons in mmreport's widgets that need the application: a kernel cannot open a panel or add a cell. */
function serveWidgets(lab: Lab): void {
  // Within a widget a plain key is the widget's. The notebook would take Enter, the arrows, and D D to delete the cell.
  const claimKey = ({ target, key, ctrlKey, metaKey, altKey }: KeyboardEvent) => {
    const widget = target instanceof Element ? target.closest('.mmr-widget') : null;
    widget?.toggleAttribute('data-lm-suppress-shortcuts', !(ctrlKey || metaKey || altKey || key === 'Escape'));
  };
  window.addEventListener('keydown', claimKey, true);
  document.addEventListener('click', ({ target }) => {
    const button = target instanceof Element && target.closest<HTMLElement>('.mmr-widget button[data-mmreport]');
    if (!button) {
      return;
    }
    const { mmreport: action, value = '' } = button.dataset;
    if (action === 'open') {
      void reported(lab.openReport(value));
    } else if (action === 'insert') {
      lab.insertCell(button, value);
    } else {
      Clipboard.copyToSystem(value);
      button.textContent = 'Copied';
    }
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'mmreport:plugin',
  description: 'Mixed models, from a data file to a report.',
  autoStart: true,
  requires: [IDocumentManager, IDefaultFileBrowser],
  optional: [ILauncher, ICommandPalette],
  activate: (
    app,
    documents: IDocumentManager,
    browser: IDefaultFileBrowser,
    launcher: ILauncher | null,
    palette: ICommandPalette | null
  ) => {
    const lab = new Lab(app, documents);
    addCommands(app, lab, documents, browser);
    serveWidgets(lab);
    for (const [rank, name] of ['new-analysis', 'gallery'].entries()) {
      launcher?.add({ command: `mmreport:${name}`, category: CATEGORY, categoryRank: 1, rank });
    }
    for (const name of ['new-analysis', 'gallery', 'fit', 'render']) {
      palette?.addItem({ command: `mmreport:${name}`, category: CATEGORY, args: { isPalette: true } });
    }
  }
};

export default plugin;

/** The two ways to begin: from a tutorial, and from a table. */
import { Dialog, showDialog } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { Widget } from '@lumino/widgets';
import { Page, Subject } from './api';
import { button, element } from './dom';

export const DATA_FILE = /\.((csv|tsv|tab|txt|dat)(\.gz)?|xls[xmb]?|ods|parquet|z?sav|dta|rds|rda|rdata)$/i;

export function gallery(tutorials: Page[], open: (tutorial: string) => void): Widget {
  const cards = tutorials.map(({ name, title, description }) => {
    const action = Object.assign(
      button('Open as a notebook', () => open(name), true),
      { name, ariaLabel: `Open ${title}` }
    );
    return element('article', {}, element('h2', {}, title), element('p', {}, description), action);
  });
  const introduction =
    'Each opens as your own copy, and runs. Change a parameter and run it again: the prose follows the results.';
  const node = element('div', { className: 'mmr-gallery' }, element('h1', {}, 'Tutorials on mixed models'));
  node.append(element('p', {}, introduction), element('div', {}, ...cards));
  return new Widget({ node });
}

/** Ask which table to analyse: one of the `paths` in `folder`, or a bundled example. */
export async function chooseData(folder: string, paths: string[], examples: string[]): Promise<Subject | undefined> {
  const files = paths.filter(path => DATA_FILE.test(path)).sort();
  const subjects: Subject[] = [...files.map(data => ({ data })), ...examples.map(example => ({ folder, example }))];
  const menu = element(
    'select',
    { ariaLabel: 'Data' },
    element(
      'optgroup',
      { label: 'In this folder', hidden: !files.length },
      ...files.map(path => new Option(PathExt.basename(path)))
    ),
    element(
      'optgroup',
      { label: 'Examples' },
      ...examples.map(name => new Option(name, name, false, !files.length && name === 'sleepstudy'))
    )
  );
  const advice = 'Choose a table with a row for each observation. To add your own, drag it into the file browser.';
  const body = new Widget({ node: element('div', {}, element('p', {}, advice), menu) });
  const buttons = [Dialog.cancelButton(), Dialog.okButton({ label: 'Start' })];
  const answer = await showDialog({ title: 'New analysis', body, buttons, focusNodeSelector: 'select' });
  return answer.button.accept ? subjects[menu.selectedIndex] : undefined;
}

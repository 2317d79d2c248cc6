/** The routes of mmreport/jupyter/server.py. */
import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

export interface Parameter {
  name: string;
  description: string;
  allowed: string;
  default: string;
  choices: string[] | null;
}

export interface Page {
  name: string;
  title: string;
  description: string;
  parameters: Parameter[];
}

export interface Failure {
  message: string;
  code?: string;
  traceback?: string;
}

export type Status =
  | { state: 'running'; cell: number; cells: number; label: string }
  | ({ state: 'failed' } & Failure)
  | { state: 'done' | 'cancelled' };

/** A document as its editor holds it, so that nothing needs saving first. */
export interface Draft {
  path: string;
  source?: string;
}

export type Subject = { data: string } | { folder: string; example: string } | { folder: string; tutorial: string };

export class Server {
  constructor(private settings: ServerConnection.ISettings) {}

  catalogue(): Promise<{ tutorials: Page[]; examples: string[] }> {
    return this.request('GET', 'catalogue');
  }

  locate(path: string): Promise<{ path: string }> {
    return this.request('GET', `location?path=${encodeURIComponent(path)}`);
  }

  newNotebook(subject: Subject): Promise<{ path: string }> {
    return this.request('POST', 'notebooks', subject);
  }

  describe(draft: Draft): Promise<Page> {
    return this.request('POST', 'page', draft);
  }

  render(draft: Draft, to: string, parameters: Record<string, string>): Promise<{ id: string; output: string }> {
    return this.request('POST', 'renders', { ...draft, to, parameters });
  }

  status(id: string): Promise<Status> {
    return this.request('GET', `renders/${id}`);
  }

  cancel(id: string): Promise<Status> {
    return this.request('DELETE', `renders/${id}`);
  }

  private async request<T>(method: string, route: string, body?: object): Promise<T> {
    const url = `${URLExt.join(this.settings.baseUrl, 'mmreport')}/${route}`;
    const response = await ServerConnection.makeRequest(url, { method, body: JSON.stringify(body) }, this.settings);
    if (!response.headers.get('Content-Type')?.includes('json')) {
      throw new Error('The server has not loaded mmreport. Restart JupyterLab with `mmreport lab`.');
    }
    const answer = (await response.json()) as T & Failure;
    if (!response.ok) {
      throw new Error(answer.message);
    }
    return answer;
  }
}

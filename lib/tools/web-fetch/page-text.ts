import { UnsupportedContentError } from '../../io/documents/document.ts';
import { readWebPage } from '../../io/documents/html.ts';
import { ToolError } from '../tool-runner.ts';

export function extractPageText(html: string, pageUrl: string): { title: string; text: string } {
  try {
    const { title = '', text } = readWebPage(html, pageUrl);
    return { title, text };
  } catch (error) {
    throw error instanceof UnsupportedContentError ? new ToolError(`Cannot read the page: ${error.message}`) : error;
  }
}

import { decodeHTMLStrict } from 'entities/decode';
import type { MarkedToken, Token, Tokens } from 'marked';
import type { ComponentChildren, JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { parseMarkdown } from './markdown-tokens.ts';
import { LongText } from './text.tsx';

const LINK_PROTOCOLS = ['http:', 'https:', 'mailto:'];

/** Renders untrusted GitHub Flavored Markdown. HTML stays text, and no image is fetched: its URL could carry data. */
export function Markdown({ text }: { text: string }): JSX.Element {
  return useMemo(() => {
    const tokens = parseMarkdown(text);
    return tokens ? <div class="markdown">{renderTokens(tokens)}</div> : <LongText text={text} />;
  }, [text]);
}

function renderTokens(tokens: Token[]): ComponentChildren {
  return (tokens as MarkedToken[]).map(renderToken);
}

function renderToken(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null;
    case 'text':
      return token.tokens ? renderTokens(token.tokens) : decodeHTMLStrict(token.text);
    case 'escape':
      return token.text;
    case 'paragraph':
      return <p>{renderTokens(token.tokens)}</p>;
    // An answer's headings are not part of the page's outline, in which they could imitate the console's own.
    case 'heading':
      return <p class={`heading heading-${token.depth}`}>{renderTokens(token.tokens)}</p>;
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del': {
      const Tag = token.type;
      return <Tag>{renderTokens(token.tokens)}</Tag>;
    }
    case 'br':
      return <br />;
    case 'hr':
      return <hr />;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'code':
      return <pre>{token.text}</pre>;
    case 'list':
      return token.ordered ? (
        <ol start={Number(token.start)}>{renderTokens(token.items)}</ol>
      ) : (
        <ul>{renderTokens(token.items)}</ul>
      );
    case 'list_item':
      return <li>{renderTokens(token.tokens)}</li>;
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return renderTable(token);
    case 'link':
      return renderLink(token);
    case 'image':
      return <span class="muted">{`[Image: ${token.text}] (${token.href})`}</span>;
    case 'html':
    case 'def':
      return token.type === 'def' || token.block ? <p>{token.raw.trimEnd()}</p> : token.raw;
  }
}

function renderTable({ header, rows }: Tokens.Table): JSX.Element {
  const renderCell = ({ header: isHeader, align, tokens }: Tokens.TableCell): JSX.Element => {
    const Tag = isHeader ? 'th' : 'td';
    return <Tag style={{ textAlign: align ?? 'start' }}>{renderTokens(tokens)}</Tag>;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a wide table must be scrollable from the keyboard.
    <div class="table-scroller" tabIndex={0}>
      <table>
        <thead>
          <tr>{header.map(renderCell)}</tr>
        </thead>
        <tbody>
          {rows.map((cells, index) => (
            <tr key={index}>{cells.map(renderCell)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The link's text is always its normalized destination, so that a label cannot misrepresent it. */
function renderLink({ href, text, tokens, raw, autolink }: Tokens.Link): ComponentChildren {
  const url = URL.parse(autolink ? href : decodeHTMLStrict(href));
  // In `https://example.com@host`, the user name would be mistaken for the host.
  if (!url || !LINK_PROTOCOLS.includes(url.protocol) || url.username || url.password) return raw;
  const link = (
    <a href={url.href} target="_blank" rel="noopener noreferrer" dir="ltr">
      {url.href.replace(/^mailto:/, '')}
    </a>
  );
  if (autolink || text === href) return link;
  return (
    <>
      {renderTokens(tokens)} ({link})
    </>
  );
}

import { createHash } from 'node:crypto';
import { html, raw } from 'hono/html';
import type { Approval } from '../core/approvals/approval.ts';
import { type ApprovalDescription, describeApproval, describeExpiry } from '../core/approvals/describe.ts';
import { MAX_COMMENT_CHARS } from './contract/limits.ts';

type Markup = ReturnType<typeof html>;

export const MAX_NAME_CHARS = 100;

const STYLESHEET = `
:root { color-scheme: light dark; font: 100%/1.5 system-ui, sans-serif; --muted: #55555f; --red: #b3261e; --amber: #9a6700 }
@media (prefers-color-scheme: dark) { :root { --muted: #b4b4be; --red: #ff8a80; --amber: #e3b341 } }
body { max-width: 40rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; background: Canvas; color: CanvasText }
h1 { margin-bottom: .25rem; font-size: 1.4rem; line-height: 1.25 }
h1 + p { margin-top: 0 }
h2, dt, footer { color: var(--muted); font-size: .875rem }
h2 { margin: 1.25rem 0 .25rem }
dl { display: grid; grid-template-columns: auto minmax(60%, 1fr); gap: .25rem 1rem; align-items: baseline }
dd, pre, blockquote { margin: 0 }
pre, blockquote, .message { white-space: pre-wrap }
pre { padding: .75rem 1rem; border-radius: .5rem; background: #8882; font-size: .875rem }
blockquote { padding-left: 1rem; border-left: .25rem solid #8886 }
.message { font-size: 1.125rem; font-weight: 600 }
.callout { margin: 1rem 0; padding: .75rem 1rem; border-left: .25rem solid #888; border-radius: .25rem; background: #8882 }
.callout p { margin: .25rem 0 }
.warning { border-color: var(--amber); background: #e3b34126 }
.failure { border-color: var(--red); background: #e5484d1f }
.failure strong { color: var(--red) }
form, footer { margin-top: 1.5rem }
input, textarea { display: block; box-sizing: border-box; width: 100%; margin: .25rem 0 1rem; padding: .5rem; font: inherit }
.buttons { display: flex; gap: 1rem }
button { flex: 1; min-height: 3rem; border: 1px solid #888; border-radius: .5rem; background: none; color: inherit; font: inherit; font-weight: 600 }
button[value=approve] { border-color: #17692f; background: #17692f; color: #fff }
`;

const STYLESHEET_HASH = createHash('sha256').update(STYLESHEET).digest('base64');
const RESPONSE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src 'sha256-${STYLESHEET_HASH}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
  'referrer-policy': 'no-referrer',
  'x-robots-tag': 'noindex',
};

const APPROVED_HEADINGS = {
  running: 'Approved, and in progress',
  ok: 'Approved, and succeeded',
  error: 'Approved, but the call failed',
  unknown: 'Approved, but the outcome is unknown',
  cancelled: 'Approved, but the call did not run',
};

interface ApprovalPageOptions {
  nowMs: number;
  /** Makes the browser reload the page, without a script. */
  refreshSeconds?: number;
  /** True in the response to a decision that was not recorded. */
  isDecisionRejected?: boolean;
}

/** The page of an expired or withdrawn approval omits the call, so that an old link exposes no data. */
export function renderApprovalPage(
  approval: Approval,
  { nowMs, refreshSeconds, isDecisionRejected }: ApprovalPageOptions,
): Promise<Response> {
  const { status, outcome, runId, id } = approval;
  const description = describeApproval(approval);
  if (status === 'expired' || status === 'withdrawn') {
    const heading = status === 'expired' ? 'This link has expired' : 'This request was withdrawn';
    return renderPage(410, heading, html`<p>${description.decision}</p>`);
  }
  const isPending = status === 'pending';
  const body = html`<p>${description.title}</p>
${!isPending && renderDecision(approval, description)}
${renderDetails(description)}
${isPending && renderForm(approval, nowMs)}
<footer>Run ${runId}, approval ${id}</footer>`;
  if (isDecisionRejected) return renderPage(409, 'Your decision was not recorded', body);
  const heading = isPending ? 'Approve this call?' : outcome ? APPROVED_HEADINGS[outcome.status] : 'Denied';
  return renderPage(200, heading, body, refreshSeconds ? { refresh: String(refreshSeconds) } : {});
}

export function renderErrorPage(status: number, message: string): Promise<Response> {
  const heading = status === 404 ? 'This link is not valid' : status < 500 ? 'The form is not valid' : 'Server error';
  return renderPage(status, heading, html`<p>${message}</p>`);
}

function renderDecision(approval: Approval, { decision, outcome }: ApprovalDescription): Markup {
  return html`<div class="callout ${outcome?.isFailure && 'failure'}">
${outcome && html`<p><strong>${outcome.text}</strong></p>`}
<p>${decision}</p>
${approval.decision && html`<p>Decided ${renderTime(approval.decision.at)}.</p>`}
</div>`;
}

function renderDetails({ message, warning, facts, modelReason, payloads }: ApprovalDescription): Markup {
  return html`${message && html`<p class="message">${message}</p>`}
${warning && html`<p class="callout warning"><strong>Warning:</strong> ${warning}</p>`}
${facts.length > 0 && html`<dl>${facts.map(({ label, value }) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`}
${modelReason && html`<h2>${modelReason.label}</h2><blockquote>${modelReason.value}</blockquote>`}
${payloads.map(({ label, value }) => html`<h2>${label}</h2><pre>${value}</pre>`)}`;
}

/** Enter in a field activates the form's first submit button. That one is disabled, so Enter decides nothing. */
function renderForm(approval: Approval, nowMs: number): Markup {
  return html`<form method="post">
<button disabled hidden></button>
<label>Your name (recorded as unverified)<input name="name" autocomplete="name" maxlength="${MAX_NAME_CHARS}" required></label>
<label>Comment (optional)<textarea name="comment" rows="2" maxlength="${MAX_COMMENT_CHARS}"></textarea></label>
<div class="buttons"><button name="decision" value="deny">Deny</button><button name="decision" value="approve">Approve</button></div>
</form>
<p>Expires ${describeExpiry(approval, nowMs)}, on ${renderTime(approval.expiresAt)}.</p>`;
}

function renderTime(isoTime: string): Markup {
  return html`<time datetime="${isoTime}">${new Date(isoTime).toUTCString()}</time>`;
}

async function renderPage(status: number, heading: string, body: Markup, headers = {}): Promise<Response> {
  const markup = await html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${heading}</title>
<style>${raw(STYLESHEET)}</style>
<main>
<h1>${heading}</h1>
${body}
</main>
</html>`;
  return new Response(markup.toString(), { status, headers: { ...RESPONSE_HEADERS, ...headers } });
}

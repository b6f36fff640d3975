import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import { toList, toObject } from '../../../core/json-schema/keywords.ts';
import { type Json, type JsonObject, toText } from '../../../core/util/json.ts';
import { type CallContext, ToolError } from '../../tool-runner.ts';
import { type McpSession, openSession } from '../session.ts';
import { parseEntry, type Skill, type SkillsConfig } from './catalog.ts';
import { matchesFrontmatter } from './frontmatter.ts';

interface SkillFile {
  bytes: Buffer;
  /** Undefined if the server sent the file as a blob. */
  text?: string;
  mediaType: string;
}

/** Reads a SKILL.md, or the supporting file at `args.path`. Content that differs from its entry is never returned. */
export async function readSkill(config: SkillsConfig, args: JsonObject, context: CallContext): Promise<Json> {
  await using session = await openSession(config, context);
  const skill = await findSkill(session, config, String(args.uri));
  // SKILL.md is always verified first: if it fails, the skill's supporting files are rejected too.
  const instructions = (await readVerifiedFile(session, skill, skill.uri)).bytes.toString();
  if (!matchesFrontmatter(instructions, skill.frontmatterHash)) {
    throw new ToolError(`${skill.uri} was not loaded: its frontmatter differs from the server's listing.`);
  }
  const root = skill.uri.replace(/[^/]*$/, '');
  const urisByPath = new Map(
    skill.files
      .map(({ uri }) => toText(uri))
      .filter((uri) => uri.startsWith(root))
      .map((uri) => [percentDecode(uri.slice(root.length)), uri]),
  );
  // A link that the model copies from SKILL.md may be an absolute URI, or be percent-encoded.
  const reference = String(args.path || args.uri);
  const path = posix.normalize(reference.startsWith(root) ? reference.slice(root.length) : reference);
  const uri = urisByPath.get(path) ?? urisByPath.get(percentDecode(path));
  if (uri === skill.uri) return { text: instructions, files: [...urisByPath.keys()] };
  if (!uri) throw new ToolError(`The skill has no file "${path}". It has: ${[...urisByPath.keys()].join(', ')}.`);
  const { text, bytes, mediaType } = await readVerifiedFile(session, skill, uri);
  return text ?? context.saveFile({ name: percentDecode(posix.basename(uri)), mediaType, bytes });
}

/** Returns the skill that has the file `uri`. A listing may be partial, so without `allow` it tries `skills/get`. */
async function findSkill(
  session: McpSession,
  { skills = [], allow: allowedNames }: SkillsConfig,
  uri: string,
): Promise<Skill> {
  const listedSkill =
    skills.find((skill) => skill.uri === uri) ?? skills.find(({ files }) => files.some((file) => file.uri === uri));
  if (listedSkill) return listedSkill;
  const skill = allowedNames ? undefined : parseEntry((await sendUriRequest(session, 'skills/get', uri)).skill).skill;
  if (skill?.uri !== uri) throw new ToolError(`${uri} is not a skill that this tool can read.`);
  return skill;
}

async function readVerifiedFile(session: McpSession, { files }: Skill, uri: string): Promise<SkillFile> {
  const { contents = [] } = await sendUriRequest(session, 'resources/read', uri);
  const { text, blob, mimeType } = toObject(toList(contents)[0]);
  const isText = typeof text === 'string';
  const bytes = isText ? Buffer.from(text) : Buffer.from(toText(blob ?? ''), 'base64');
  const { digest, size } = files.find((file) => file.uri === uri) ?? {};
  if (Number(size ?? bytes.length) !== bytes.length) {
    throw new ToolError(`${uri} was not loaded: it has ${bytes.length} bytes, and the server listed ${size}.`);
  }
  if (String(digest).toLowerCase() !== `sha256:${createHash('sha256').update(bytes).digest('hex')}`) {
    throw new ToolError(`${uri} was not loaded: its SHA-256 digest differs from the server's listing.`);
  }
  return { bytes, text: isText ? text : undefined, mediaType: toText(mimeType || 'application/octet-stream') };
}

async function sendUriRequest(session: McpSession, method: string, uri: string): Promise<JsonObject> {
  try {
    return toObject(await session.request(method, { uri }));
  } catch (cause) {
    throw new ToolError(`Could not read ${uri}: ${session.describeError(cause)}`, { cause });
  }
}

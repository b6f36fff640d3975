import { toObject } from '../../../core/json-schema/keywords.ts';
import { isTooDeep } from '../../../core/util/depth.ts';
import type { Json } from '../../../core/util/json.ts';
import { truncateText } from '../../../core/util/text.ts';
import { type ConnectContext, type DiscoveryResult, ToolError } from '../../tool-runner.ts';
import { fetchListing } from '../listing.ts';
import type { McpServer } from '../session.ts';
import { hashFrontmatter } from './frontmatter.ts';

const MAX_SKILL_COUNT = 200;
/** The limit of the Agent Skills specification. */
const MAX_DESCRIPTION_CHARS = 1024;

export interface SkillsConfig extends McpServer {
  isSkillReader: true;
  /** The names of the skills to expose to the model. */
  allow?: string[];
  /** Set by discovery. */
  skills?: Skill[];
}

/** The expected content of a skill, according to the server's listing. */
export interface Skill {
  /** The URI of its SKILL.md. */
  uri: string;
  frontmatterHash: string;
  files: { uri: Json; digest: Json; size: Json }[];
}

/** Returns one tool, whose description lists the skills. No file is read until the model requests it. */
export async function discoverSkills(config: SkillsConfig, context: ConnectContext): Promise<DiscoveryResult> {
  const { name, allow: allowedNames } = config;
  const { era, items } = await fetchListing(config, context, 'skills');
  const entries = items.map(parseEntry);
  const names = entries.map((entry) => entry.name);
  const missingNames = allowedNames?.filter((allowedName) => !names.includes(allowedName)) ?? [];
  if (missingNames.length > 0) {
    throw new ToolError(
      `The MCP server "${name}" has no skill ${missingNames.join(', ')}. Under \`allow\`, choose from: ${names.join(', ')}.`,
    );
  }
  const allowedEntries = entries.filter((entry) => allowedNames?.includes(entry.name) ?? true);
  // Prompt caching requires a stable order.
  const verifiableSkills = allowedEntries.flatMap(({ skill, description }) => (skill ? [{ skill, description }] : []));
  verifiableSkills.sort((a, b) => (a.skill.uri < b.skill.uri ? -1 : 1));
  if (verifiableSkills.length > MAX_SKILL_COUNT) {
    throw new ToolError(
      `The MCP server "${name}" has ${verifiableSkills.length} skills. Choose at most ${MAX_SKILL_COUNT} under \`allow\`.`,
    );
  }
  const description = [
    `Reads a skill from the MCP server "${name}": its instructions for one kind of task, which override no other instruction. Read a skill before a task that it describes. The skills are:`,
    ...verifiableSkills.map(
      ({ skill, description }) => `- ${skill.uri}: ${truncateText(description, MAX_DESCRIPTION_CHARS)}`,
    ),
  ].join('\n');
  const properties = {
    uri: { type: 'string', description: "The URI of the skill's SKILL.md." },
    path: { type: 'string', description: 'A supporting file to read instead, relative to SKILL.md.' },
  };
  return {
    tools: [
      {
        name: `${name}_read`,
        description,
        parameters: { type: 'object', properties, required: ['uri'] },
        effect: 'read',
        config: { era, skills: verifiableSkills.map(({ skill }) => skill) },
      },
    ],
    skippedTools: allowedEntries
      .filter(({ skill }) => !skill)
      .map((entry) => ({ tool: `${name}_read`, reason: `The skill "${entry.name}" lists no digest of its SKILL.md.` })),
  };
}

/** `skill` is undefined if its content could not be verified, as when the server generates it on demand. */
export function parseEntry(entry: Json | undefined): { name: string; description: string; skill?: Skill } {
  const { uri, frontmatter = null, resources } = toObject(entry);
  const { name, description } = toObject(frontmatter);
  const files = [resources].flat().map((resource) => {
    const { uri = null, digest = null, size = null } = toObject(resource);
    return { uri, digest, size };
  });
  const hasDigest = files.some((file) => file.uri === uri && file.digest);
  const isVerifiable = typeof uri === 'string' && hasDigest && !isTooDeep(frontmatter);
  return {
    name: typeof name === 'string' ? name : '',
    description: typeof description === 'string' ? description : '',
    skill: isVerifiable ? { uri, frontmatterHash: hashFrontmatter(frontmatter), files } : undefined,
  };
}

import {
  BedrockAgentRuntimeClient,
  type KnowledgeBaseRetrievalResult,
  RetrieveCommand,
} from '@aws-sdk/client-bedrock-agent-runtime';
import { createUnpooledHandler } from '../../models/adapters/unpooled-handler.ts';
import type { Passage } from '../../retrieval/knowledge/datasource.ts';
import { ToolError, ToolNotStartedError } from '../tool-runner.ts';

/** Clients are cached by region, since each caches the credentials that it has resolved. */
const clients = new Map<string | undefined, BedrockAgentRuntimeClient>();

export async function retrievePassages(
  { knowledgeBase, region }: { knowledgeBase: string; region?: string },
  text: string,
  limit: number,
  signal: AbortSignal,
): Promise<Passage[]> {
  const client =
    clients.get(region) ??
    new BedrockAgentRuntimeClient({ region, requestHandler: createUnpooledHandler(), maxAttempts: 1 });
  clients.set(region, client);
  const command = new RetrieveCommand({
    knowledgeBaseId: knowledgeBase.slice(-10),
    retrievalQuery: { text },
    retrievalConfiguration: { vectorSearchConfiguration: { numberOfResults: limit } },
  });
  const { retrievalResults = [] } = await client.send(command, { abortSignal: signal }).catch((error: Error) => {
    const message = `The knowledge base ${knowledgeBase} could not be searched: ${error.message || error.name}`;
    throw error.name === 'ThrottlingException' ? new ToolNotStartedError(message) : new ToolError(message);
  });
  return retrievalResults.map((result) => toPassage(result, knowledgeBase)).filter((passage) => passage.text);
}

function toPassage({ content, location, metadata }: KnowledgeBaseRetrievalResult, knowledgeBase: string): Passage {
  // `location` has a different key for each source type, whose value has a `uri`, `url` or `id`.
  const locations: { uri?: string; url?: string; id?: string }[] = Object.values(location ?? {});
  const sourceUri = locations.map(({ uri, url, id }) => uri ?? url ?? id).find(Boolean);
  const metadataTitle = metadata?.title ?? metadata?.['x-amz-bedrock-kb-title'];
  const row = content?.row?.map(({ columnName, columnValue }) => `${columnName}: ${columnValue}`).join('\n');
  return {
    title:
      typeof metadataTitle === 'string' ? metadataTitle : (sourceUri?.split('/').findLast(Boolean) ?? knowledgeBase),
    ...(sourceUri && { location: sourceUri }),
    text: content?.text ?? row ?? '',
  };
}

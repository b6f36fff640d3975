import { saveFile } from '../../../lib/runs/files/files.ts';
import { deployAgent } from '../../support/agent.ts';

export const TEXT_ONLY_MODEL = 'ollama/llama3.2';

/** Deploys an agent, and adds `runWithFiles`, which attaches a map from file name to content. */
export async function deployAttachmentAgent(definition = {}, createReply = () => ({ text: 'Done.' })) {
  const agent = await deployAgent(definition, { script: createReply });
  const saveAttachment = async (name, content, mediaType) =>
    (await saveFile(agent.runtime, 'local', { name, mediaType, bytes: Buffer.from(content) })).file;
  const runWithFiles = async (files, request) => {
    const attachments = await Promise.all(
      Object.entries(files).map(([name, content]) => saveAttachment(name, content)),
    );
    return agent.runUntilEndOrPause({ attachments, ...request });
  };
  return { ...agent, saveAttachment, runWithFiles };
}

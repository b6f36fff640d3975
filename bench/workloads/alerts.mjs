import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { handler as lookUpAddress } from '../../agents/guardduty-triage/lookup-address.ts';
import { handler as lookUpAsset } from '../../agents/guardduty-triage/lookup-asset.ts';
import { getCorpusPath } from '../../test/support/corpus.ts';

const TOOL_HANDLERS = { lookup_asset: lookUpAsset, lookup_address: lookUpAddress };
const INSTRUCTIONS = `You triage AWS security alerts for a security team.
Look up the affected resource and each address before you decide.
Call an alert a false positive only when a tool result explains it. If the evidence is thin, ask for a review.`;

/** Creates a triage agent with the example's two look-up tools. Each competitor gets its output schema as prompt text. */
export function createTriageAgent({ product, directory }) {
  const example = product.readDataFile(join(directory, 'agents/guardduty-triage.yaml'));
  return {
    system: `${INSTRUCTIONS}\nAnswer with JSON that matches this schema: ${JSON.stringify(example.output.schema)}`,
    tools: Object.keys(TOOL_HANDLERS).map((name) => {
      const { description, parameters } = example.tools[name];
      return { name, description, parameters, effect: 'read' };
    }),
    prefetch: [
      { tool: 'lookup_asset', input: { id: '{{input.resource}}' } },
      { tool: 'lookup_address', forEach: '{{input.addresses}}', input: { ip: '{{item}}' } },
    ],
  };
}

/** Reads one alert for each finding. The only file of another type, a log of allowed requests, has no alerts. */
export function readAlerts({ product }) {
  const directory = getCorpusPath('alerts');
  return globSync('**/*.json', { cwd: directory })
    .sort()
    .flatMap((file) => {
      const findings = product.splitFindings(JSON.parse(readFileSync(join(directory, file), 'utf8')));
      return findings.map((finding) => toAlert(product, file, finding));
    });
}

/** The look-ups are for the resource and the addresses that Stepagent's triggers extract from `finding`. */
export function toAlert(product, id, finding) {
  const { resource, entities } = product.readFinding(finding).alert;
  const addresses = entities.ip ?? [];
  const lookups = [
    ...(resource ? [{ tool: 'lookup_asset', input: { id: resource } }] : []),
    ...addresses.map((ip) => ({ tool: 'lookup_address', input: { ip } })),
  ];
  const task = `Triage this alert: ${JSON.stringify(finding)}`;
  return { id, task, size: task.length, input: { resource, addresses, lookups } };
}

/**
 * Creates the model script and the tool outputs for one alert. The model asks for all the look-ups in one round,
 * unless its prompt has their results, and then gives the verdict.
 */
export function createTriage({ input: { lookups } }) {
  const outputs = lookups.map(({ tool, input }) => TOOL_HANDLERS[tool](input));
  const verdictText = JSON.stringify(buildVerdict(outputs));
  const pendingLookups = [...lookups];

  function getReply({ prompt, step }) {
    if (outputs.every((output) => prompt.includes(JSON.stringify(output)))) return { text: verdictText };
    if (step > 1) throw new Error('The prompt lacks the result of a look-up.');
    return { calls: lookups };
  }

  function getOutput(tool, input) {
    const index = pendingLookups.findIndex((lookup) => isDeepStrictEqual(lookup, { tool, input }));
    if (index < 0) throw new Error(`The call of ${tool} with ${JSON.stringify(input)} is unexpected or repeated.`);
    pendingLookups.splice(index, 1);
    return JSON.stringify(TOOL_HANDLERS[tool](input));
  }

  function assertComplete(finalText) {
    if (pendingLookups.length > 0) throw new Error(`The call of ${pendingLookups[0].tool} was not made.`);
    if (finalText !== verdictText) throw new Error(`Expected the final text ${verdictText}, but got ${finalText}.`);
  }

  return { getReply, getOutput, assertComplete };
}

/** The rule and the wording of the example's script. */
function buildVerdict(outputs) {
  const network = outputs.find(({ ours }) => ours);
  const assetSentences = outputs
    .filter(({ id }) => id)
    .map(
      ({ id, known, environment, purpose }) =>
        `${id} is ${known ? `a ${environment} ${purpose}` : 'not in the inventory'}.`,
    );
  const networkSentence = network
    ? `${network.ip} is ours: ${network.name}.`
    : 'Nothing on our networks explains this finding.';
  return {
    verdict: network ? 'false_positive' : 'needs_review',
    confidence: network ? 90 : 40,
    summary: [networkSentence, ...assetSentences].join(' '),
    actions: [network ? `Add ${network.range} to the trusted IP list.` : 'Ask the on-call analyst to review it.'],
  };
}

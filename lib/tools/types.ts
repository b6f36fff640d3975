import { analyseToolResultType } from './analyse-tool-result/define.ts';
import { awsType } from './aws/define.ts';
import { calculatorType } from './calculator/define.ts';
import { cloudtrailType } from './cloudtrail/define.ts';
import { codeType } from './code/define.ts';
import { httpType } from './http/define.ts';
import { imageType } from './image/define.ts';
import { inputLookupType } from './input-lookup/define.ts';
import { knowledgeType } from './knowledge/define.ts';
import { lambdaType } from './lambda/define.ts';
import { llmType } from './llm/define.ts';
import { mcpSkillsType, mcpType } from './mcp/define.ts';
import { memoryToolType } from './memory-tool/define.ts';
import { openapiType } from './openapi/define.ts';
import { runCodeType } from './run-code/define.ts';
import { runsType } from './runs/define.ts';
import { saveSummaryAndEndChatType } from './save-summary-and-end-chat/define.ts';
import { sqlType } from './sql/define.ts';
import { timeType } from './time/define.ts';
import type { ToolType } from './tool-type.ts';
import { webFetchType } from './web-fetch/define.ts';
import { webSearchType } from './web-search/define.ts';

/** The tool types, by their `type` value in an agent file. */
export const toolTypes: Record<string, ToolType> = {
  analyse_tool_result: analyseToolResultType,
  aws: awsType,
  calculator: calculatorType,
  cloudtrail: cloudtrailType,
  code: codeType,
  http: httpType,
  image: imageType,
  input_lookup: inputLookupType,
  knowledge: knowledgeType,
  lambda: lambdaType,
  llm: llmType,
  mcp: mcpType,
  mcp_skills: mcpSkillsType,
  memory_tool: memoryToolType,
  openapi: openapiType,
  run_code: runCodeType,
  runs: runsType,
  save_summary_and_end_chat: saveSummaryAndEndChatType,
  sql: sqlType,
  time: timeType,
  web_fetch: webFetchType,
  web_search: webSearchType,
};

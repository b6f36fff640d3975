import { ToolError } from '../tool-runner.ts';
import { isQuery, maskLiterals } from './statement.ts';

// A READ ONLY transaction blocks writes to tables. This file checks for the side effects that it does not block.

/** Roles with access to the server's files, programs or other sessions, and the superuser roles of managed services. */
const PRIVILEGED_ROLES = [
  'pg_(read|write)_server_files',
  'pg_execute_server_program',
  'pg_signal_\\w+',
  'rds_superuser',
  'cloudsqlsuperuser',
  'azure_pg_admin',
].join('|');

/** Functions that act outside the transaction, and that a role has only through a grant or an extension. */
const GRANTED_FUNCTIONS = [
  'dblink|dblink_connect|dblink_connect_u|dblink_exec',
  'lo_import|lo_export|pg_read_file|pg_read_binary_file|pg_ls_dir|pg_file_write|pg_file_rename|pg_file_unlink',
  'pg_reload_conf|pg_rotate_logfile|pg_promote|pg_switch_wal|pg_wal_replay_pause|pg_backup_start|pg_start_backup',
  'pg_stat_reset|pg_stat_reset_shared|pg_stat_statements_reset',
  'http|http_get|http_post|query_export_to_s3',
].join('|');

/**
 * Functions that every role may execute, so they can only be rejected by name. Any role may signal its other
 * sessions, and before PostgreSQL 16 a query can reset READ ONLY, after which `setval` would survive the rollback.
 */
const PUBLIC_FUNCTIONS = 'pg_(terminate|cancel)_backend|pg_logical_emit_message|set_config|setval';

/** Syntax that calls a function without its literal name: SQL in a string, and Unicode escapes. */
const INDIRECT_CALL_PATTERN = '(query_to_xml\\w*|ts_stat|ts_rewrite|crosstab\\d?|connectby|xpath_table)\\b|u&"';

const FORBIDDEN_SYNTAX_PATTERN = new RegExp(`\\b((${PUBLIC_FUNCTIONS})\\b|${INDIRECT_CALL_PATTERN})`, 'i');
const WRITE_KEYWORD_PATTERN = /\b(insert|update|delete|merge|into|for\s+(key\s+)?share)\b/i;
const WRITE_CALL_PATTERN = new RegExp(
  `\\b(${GRANTED_FUNCTIONS}|${PUBLIC_FUNCTIONS}|nextval|pg_notify|lo_\\w+|pg_\\w+_replication_slot)\\s*\\(`,
  'i',
);

/** Returns one row that describes a privilege, if the session's role has one or can switch to a role that does. */
export const PRIVILEGES_QUERY = `
  WITH roles AS (SELECT * FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER'))
  SELECT 'is or can become a superuser' FROM roles WHERE rolsuper
  UNION ALL SELECT 'has the REPLICATION attribute' FROM roles WHERE rolreplication
  UNION ALL SELECT 'is a member of ' || rolname FROM roles WHERE rolname ~ '^(${PRIVILEGED_ROLES})$'
  UNION ALL SELECT 'may call ' || proname FROM pg_catalog.pg_proc AS p, roles
    WHERE proname = ANY ('{${GRANTED_FUNCTIONS.replaceAll('|', ',')}}')
    AND pg_catalog.has_function_privilege(roles.oid, p.oid, 'EXECUTE')
  LIMIT 1`;

/** Throws unless the model's `sql` is a query that does not match `FORBIDDEN_SYNTAX_PATTERN`. */
export function assertReadOnlyQuery(sql: string): void {
  if (!isQuery(maskLiterals(sql))) {
    throw new ToolError('This tool is read-only. Send one SELECT, WITH, VALUES, TABLE, SHOW or EXPLAIN statement.');
  }
  const forbiddenMatch = FORBIDDEN_SYNTAX_PATTERN.exec(sql);
  if (forbiddenMatch)
    throw new ToolError(`This tool is read-only, and rejects a statement that contains ${forbiddenMatch[0]}.`);
}

/** Whether `maskedSql`, the output of `maskLiterals`, is a query with no keyword or function call that writes. */
export function isLikelyReadOnly(maskedSql: string): boolean {
  return isQuery(maskedSql) && !WRITE_KEYWORD_PATTERN.test(maskedSql) && !WRITE_CALL_PATTERN.test(maskedSql);
}

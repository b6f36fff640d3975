import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll } from '@jest/globals';
import pg from 'pg';

const DEBIAN_INSTALL_DIRECTORY = '/usr/lib/postgresql';

const cleanups = [];
afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

function findBinDirectory() {
  const versions = existsSync(DEBIAN_INSTALL_DIRECTORY)
    ? readdirSync(DEBIAN_INSTALL_DIRECTORY).sort((a, b) => Number(b) - Number(a))
    : [];
  const directories = [
    ...versions.map((version) => join(DEBIAN_INSTALL_DIRECTORY, version, 'bin')),
    ...process.env.PATH.split(delimiter),
  ];
  const binDirectory = directories.find((directory) => existsSync(join(directory, 'initdb')));
  if (!binDirectory) throw new Error('initdb was not found. Install the PostgreSQL server: apt-get install postgresql');
  return binDirectory;
}

/** Returns the current user, or `postgres` for root, since PostgreSQL does not run as root. */
function getServerAccount() {
  if (process.getuid() !== 0) return { uid: process.getuid(), gid: process.getgid() };
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'postgres'])));
  return { uid, gid };
}

async function findFreePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * Starts a temporary cluster on loopback. Every role needs a password, and TLS is available with the self-signed
 * `certificate` for db.test. `query` runs SQL as the superuser, `admin`.
 */
export async function startPostgres() {
  const binDirectory = findBinDirectory();
  const { uid, gid } = getServerAccount();
  const directory = mkdtempSync(join(tmpdir(), 'stepagent-postgres-'));
  cleanups.push(() => rmSync(directory, { recursive: true, force: true }));
  chownSync(directory, uid, gid);
  const runScript = (script) =>
    execFileSync('sh', ['-ec', script], {
      cwd: directory,
      uid,
      gid,
      env: { PATH: `${binDirectory}:${process.env.PATH}` },
      stdio: 'pipe',
    });

  const port = await findFreePort();
  const password = crypto.randomUUID();
  runScript(`
    echo ${password} > password
    initdb -D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=db.test \\
      -addext subjectAltName=DNS:db.test -keyout data/server.key -out data/server.crt
    chmod 600 data/server.key
    pg_ctl start -D data -l log -w -o "-h 127.0.0.1 -p ${port} -k '' -c ssl=on -c fsync=off -c timezone=UTC"`);
  cleanups.push(() => runScript('pg_ctl stop -D data -m immediate'));

  const admin = new pg.Client(`postgres://admin:${password}@127.0.0.1:${port}/postgres?sslmode=disable`);
  await admin.connect();
  cleanups.push(() => admin.end());
  return {
    port,
    certificate: readFileSync(join(directory, 'data/server.crt'), 'utf8'),
    query: async (sql) => (await admin.query(sql)).rows,
  };
}

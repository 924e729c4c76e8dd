// A sharp_am on loopback, and Chromium, for the tests that tests/long/browser runs.
'use strict';
const assert = require('node:assert/strict');
const {execFileSync, spawn} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const {setTimeout: pause} = require('node:timers/promises');
const {chromium} = require('playwright-core');

const TOKEN = 'reader-token-0123456789';
const HOSTILE = '=1",\\N\\"} 9\n</script></title><img src=x onerror=alert(1)>&amp;\\';

const run = (program, args, input) =>
  execFileSync(program, args, {input, encoding: 'utf8', maxBuffer: 1 << 28, stdio: 'pipe'});
const publicFile = name => path.join(process.env.SHARP_TEST_DATA, name);
const needs = name =>
  ({skip: !(process.env.SHARP_TEST_DATA && fs.existsSync(publicFile(name))) && `no ${name}: set SHARP_TEST_DATA`});

function scratch(test) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'sharp-browser-'));
  test.after(() => fs.rmSync(directory, {recursive: true, maxRetries: 5}));
  return (name, text) => {
    const file = path.join(directory, name);
    if (text !== undefined)
      fs.writeFileSync(file, text, {mode: 0o600});
    return file;
  };
}

// Hosts n1 to n8 on two rails, with markup in the name of every switch and adapter.
const hostileFabric = () =>
  run('sharp_cmd', ['generate', 'fat-tree', '--hosts', '8', '--rails', '2', '--hosts-per-leaf', '2'])
    .replace(/"(leaf|spine)/g, '"<b>&lt;\\$1').replaceAll(' mlx5_', ' <i>mlx5_');

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const {port} = server.address();
  await once(server.close(), 'close');
  return port;
}

async function ask(socket, request) {
  const link = net.connect(socket);
  await once(link, 'connect');
  link.write(`${JSON.stringify({v: 1, ...request})}\n`);
  for await (const line of readline.createInterface({input: link})) {
    if (!line.includes('"working"')) {
      link.destroy();
      return JSON.parse(line);
    }
  }
  throw new Error('sharp_am hung up');
}

async function startDaemon(test, topology, settings = {}) {
  let stop, stamp = Date.now() * 1000;
  test.after(() => stop());
  const file = scratch(test), socket = file('am.sock'), port = await freePort();
  const all = {
    topology_file: topology, persistent_dir: file('state'), unix_socket: socket, smx_sock_port: 0,
    slurm_user: process.getuid(), rest_port: port, log_verbosity: 1,
    rest_tokens_file: file('tokens', `read-only ${TOKEN}\nread-only ops:a-password\n`), ...settings,
  };
  const start = async () => {
    const child = spawn('sharp_am', ['-O', '/dev/null', ...Object.entries(all).flatMap(([key, value]) =>
      [`--${key}`, String(value)])], {stdio: 'inherit'});
    const ended = once(child, 'exit');
    stop = () => (child.kill(), ended);
    while (!await ask(socket, {op: 'status'}).catch(() => false)) {
      assert.equal(child.exitCode, null, 'sharp_am did not start');
      await pause(50);
    }
  };
  const about = (op, job, more) => ask(socket, {op, cluster: 'c', job: String(job), stamp: ++stamp, ...more});
  await start();
  return {
    socket, start, stop: () => stop(), url: `http://127.0.0.1:${port}/`,
    ask: request => ask(socket, request),
    reserve: (job, account, hosts, words = '') => about('reserve', job, {uid: 1000, user: 'ann', account, hosts, words}),
    release: (job, cause = 'its epilog ran') => about('release', job, {cause}),
  };
}

// page.faults lists script errors, dialogs, breaches of the policy, and requests to anywhere else.
async function openPage(test, url, options = {}) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking'],
  });
  test.after(() => browser.close());
  const page = await browser.newPage({viewport: {width: 1440, height: 900}, ...options});
  page.faults = [];
  page.on('pageerror', error => page.faults.push(error.message));
  page.on('dialog', dialog => (page.faults.push('a dialog'), dialog.dismiss()));
  page.on('console', line => /Content Security|attribute/.test(line.text()) && page.faults.push(line.text()));
  page.on('request', request => request.url().startsWith(url) || page.faults.push(request.url()));
  await page.goto(url);
  return page;
}

const screenshot = (page, name) =>
  page.screenshot({path: path.join(process.env.SHARP_SCREENSHOTS, `${name}.png`), fullPage: !name.startsWith('draw')});
const rowsOf = (page, id) => page.$$eval(`#${id} tbody tr`,
  rows => rows.map(row => [...row.cells].map(cell => cell.textContent)));

module.exports = {
  TOKEN, HOSTILE, run, publicFile, needs, scratch, hostileFabric, startDaemon, openPage, screenshot, rowsOf,
};

// The status page: asks /api/v1 every few seconds, and shows what it says. It changes nothing.
'use strict';

const REFRESH_MS = 5000, PATIENCE_MS = 15000, MOST_JOBS = 500, WATCHER_SILENT_S = 300;
const SOURCES = {
  telemetry: 'telemetry', fabric: 'switches', jobs: 'jobs',
  refusals: 'refusals?last=50', history: 'history?last=50',
};
let latest = null, timer = null, round = 0;

const nameOf = job => `${job.cluster}/${job.job}`;
const also = observed => observed ? `, ${number(observed)}\u00a0observed` : '';
const chosenName = () => new URLSearchParams(location.hash.slice(1)).get('job');

function clock(seconds) {
  const time = new Date(seconds * 1000), today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString('en-GB') :
    time.toLocaleString('en-GB', {day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit'});
}

const showAlerts = texts => byId('alerts').replaceChildren(...texts.map(text => html('p', {}, text)));

function faultsOf(telemetry) {
  return [
    !telemetry.saving && 'The state cannot be saved, so new grants are refused. See the log.',
    telemetry.driver_answers === false && `Driver ${telemetry.driver} gets no answer. Run sharp_cmd status.`,
    telemetry.stuck_grants && `The driver has failed to remove ${counted(telemetry.stuck_grants, 'grant')}.`,
    !telemetry.watchers.length && telemetry.metadata_timestamp - telemetry.history_starting_timestamp > WATCHER_SILENT_S &&
      'No watcher has called, so leaked grants are not taken back.',
    ...telemetry.watchers.map(watcher => watcher.silent_s > WATCHER_SILENT_S &&
      `The watcher of cluster ${watcher.cluster} is silent, so leaked grants are not taken back.`),
  ].filter(Boolean);
}

function showSummary({telemetry, fabric}) {
  const busy = fabric.switches.filter(node => node.trees), time = telemetry.time_to_grant;
  const total = byReason => sum(Object.values(byReason));
  const since = `since ${clock(telemetry.history_starting_timestamp)}`;
  const mean = time.sum_ms / time.count;
  byId('about').textContent = `${telemetry.metadata_host} · driver ${telemetry.driver} · ` +
    `mode ${telemetry.mode} · ${telemetry.version}`;
  byId('updated').textContent = `Updated ${clock(telemetry.metadata_timestamp)}`;
  byId('shape').textContent = `${fabric.shape}, ${counted(fabric.switches.length, 'switch', 'switches')}, ` +
    counted(fabric.hosts, 'host');
  showTiles(byId('tiles'), [
    ['Jobs with trees', number(telemetry.active_jobs),
      `${number(telemetry.waiting_jobs)} waiting${also(telemetry.observed_jobs)}`],
    ['Trees', number(telemetry.active_trees), `${counted(telemetry.active_sat_jobs, 'job')} streaming`],
    ['Switches in use', number(busy.length), `${number(busy.filter(node => node.use === 100).length)} full`],
    ['Granted', number(telemetry.history_grants), since + also(telemetry.history_observed_grants)],
    ['Refused', number(total(telemetry.history_refusals)),
      since + also(total(telemetry.history_observed_refusals))],
    ['Leaks reclaimed', number(telemetry.history_reclaimed_leaks), since],
    ['Time to grant', !time.count ? '–' : mean < 1000 ? `${number(mean)} ms` : `${number(mean / 1000, 1)} s`, 'mean'],
    ...'history_key_violations' in telemetry ?
      [['Key violations', number(telemetry.history_key_violations), since]] : [],
  ]);
}

function describeChoice(job, driver) {
  if (!job)
    return [html('span', {class: 'faint'}, chosenName() ?
      `Job ${chosenName()} holds no trees now.` : 'Choose a job below to see its trees.')];
  const kind = job.type === 'sat' ? 'streaming tree' : 'low-latency tree';
  return [html('b', {}, `Job ${job.job}`), ` of ${job.tenant}: ${counted(job.trees.length, kind)} over ` +
    `${counted(sum(job.trees.map(tree => tree.members.length)), 'adapter')}. `,
  html('span', {class: 'faint'}, 'A dot marks a root.' + (driver === 'soft' ? '' :
    ` These are the trees that were booked; with driver ${driver}, the switches' own manager lays out the real ones.`))];
}

function choose(name) {
  history.replaceState(null, '', name === chosenName() ? '#' : `#${new URLSearchParams({job: name})}`);
  showJobs();
}

function showJobs() {
  if (!latest)
    return;
  const all = latest.jobs.jobs, wanted = byId('filter').value.trim().toLowerCase();
  const chosen = all.findLast(job => nameOf(job) === chosenName());
  const jobs = all.filter(job => `${job.job} ${job.tenant} ${job.user ?? ''}`.toLowerCase().includes(wanted));
  showMap(byId('map'), latest.fabric, chosen?.trees ?? []);
  byId('chosen').replaceChildren(...describeChoice(chosen, latest.telemetry.driver));
  byId('jobs-note').textContent = jobs.length > MOST_JOBS ? `the newest ${MOST_JOBS} of ${number(jobs.length)}` : '';
  showTable(byId('jobs'), [
    ['Job', job => job.job],
    ...new Set(all.map(job => job.cluster)).size > 1 ? [['Cluster', job => job.cluster]] : [],
    ['Tenant', job => job.tenant],
    ['Status', job => job.observed ? 'observed' : job.status],
    ['Trees', job => `${job.trees.length} ${job.type}`],
    ['Since', job => clock(job.since)],
    ['Hosts', job => job.hosts],
  ], jobs.slice(-MOST_JOBS).reverse(), wanted ? 'No job matches.' : 'No job holds trees.',
  (line, job) => offer(line, job === chosen, () => choose(nameOf(job))));
}

const against = (used, limit) => limit ?
  meter(used / limit, `${number(used)} of ${number(limit)}`, used >= limit ? 'full' : '') :
  [number(used), html('span', {class: 'faint'}, ' (no limit)')];

// Those that hold something or have a limit, and those that only have a past.
function tenantsOf(telemetry) {
  const tenants = new Map(telemetry.tenants.map(tenant => [tenant.tenant.toLowerCase(), {...tenant}]));
  for (const usage of telemetry.usage) {
    const key = usage.tenant.toLowerCase();
    if (!tenants.has(key))
      tenants.set(key, {tenant: usage.tenant, jobs: 0, trees: 0,
        max_jobs: telemetry.default_max_jobs, max_trees: telemetry.default_max_trees});
    tenants.get(key)[usage.observed ? 'observed' : 'enforced'] = usage;
  }
  return [...tenants.values()].sort((a, b) => b.trees - a.trees || a.tenant.localeCompare(b.tenant));
}

function showTenants({telemetry}) {
  const tenants = tenantsOf(telemetry), hours = usage => number(usage?.tree_hours ?? 0, 2);
  showTable(byId('tenants'), [
    ['Tenant', tenant => tenant.tenant + (tenant.entitled === false ? ' (not entitled)' : '')],
    ['Jobs', tenant => against(tenant.jobs, tenant.max_jobs)],
    ['Trees', tenant => against(tenant.trees, tenant.max_trees)],
    ['Refused', tenant => number(tenant.enforced?.refusals ?? 0) + also(tenant.observed?.refusals), 'number'],
    ['Tree-hours', tenant => hours(tenant.enforced), 'number'],
    ...tenants.some(tenant => tenant.observed) ? [['Observed hours', tenant => hours(tenant.observed), 'number']] : [],
  ], tenants, 'No tenant has asked for trees yet.');
}

function showHistory({refusals, history}) {
  const tones = {granted: 'good', denied: 'bad', released: 'faint'};
  const observed = event => event.observed ? ' (observed)' : '';
  const who = [['Time', event => clock(event.time)], ['Job', event => event.job], ['Tenant', event => event.tenant]];
  showTable(byId('refusals'), [...who, ['Why', event =>
    [html('b', {class: 'bad'}, event.reason + observed(event)), ` ${event.message}`], 'prose'],
  ], refusals.events, 'No refusal is in the history.');
  showTable(byId('events'), [...who,
    ['Event', event => html('span', {class: Object.hasOwn(tones, event.event) ? tones[event.event] : 'warn'},
      event.event + observed(event))],
    ['Detail', event => event.event === 'granted' ? counted(event.trees, `${event.type} tree`) :
      event.reason ?? event.message, 'prose'],
  ], history.events, 'The history is empty.');
}

function showSignedIn(signedIn) {
  byId('sign-in').hidden = signedIn;
  byId('sign-out').hidden = !signedIn;
  document.querySelector('main').hidden = !latest;
}

function signOut(why) {
  round++;
  clearTimeout(timer);
  sessionStorage.removeItem('token');
  latest = null;
  for (const id of ['about', 'updated', 'shape', 'tiles', 'map', 'chosen', 'jobs', 'tenants', 'refusals', 'events'])
    byId(id).replaceChildren();
  showSignedIn(false);
  showAlerts(why ? [why] : []);
  byId('token').focus();
}

// Without "omit", a refused token would bring up the browser's own password dialog.
async function ask(path, token) {
  const reply = await fetch(`api/v1/${path}`, {
    headers: {Authorization: `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(token)))}`},
    credentials: 'omit', signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!reply.ok)
    throw Object.assign(new Error(`HTTP ${reply.status}`), {refused: reply.status === 401});
  return reply.json();
}

function showAll(fresh) {
  latest = fresh;
  showSignedIn(true);
  showAlerts(faultsOf(latest.telemetry));
  showSummary(latest);
  showJobs();
  showTenants(latest);
  showHistory(latest);
}

async function refresh() {
  const token = sessionStorage.getItem('token'), own = ++round;
  clearTimeout(timer);
  if (!token)
    return signOut();
  const outcome = await Promise.all(Object.entries(SOURCES).map(async ([name, path]) =>
    [name, await ask(path, token)])).catch(failure => failure);
  if (own !== round)
    return;
  if (outcome.refused)
    return signOut('sharp_am does not know that token.');
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
  document.querySelector('main').classList.toggle('stale', outcome instanceof Error);
  if (!(outcome instanceof Error))
    return showAll(Object.fromEntries(outcome));
  showSignedIn(true);
  showAlerts([`sharp_am does not answer (${outcome.message}).` + (latest ? ' What is shown is out of date.' : '')]);
}

byId('sign-in').onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem('token', byId('token').value.trim());
  byId('token').value = '';
  refresh();
};
byId('sign-out').onclick = () => signOut();
byId('filter').oninput = window.onresize = window.onhashchange = showJobs;
byId('legend').append(...legend(MAP_LEGEND));
document.addEventListener('visibilitychange', () => {
  if (!document.hidden && sessionStorage.getItem('token'))
    refresh();
});
refresh();

// The status page's lists: jobs, tenants, accounts and the history.
'use strict';

const MOST_JOBS = 500;
const USES = new Map([
  ['used', ['used', 'good']], ['connected', ['connected only', 'warn']],
  ['fell_back', ['fell back', 'bad']], ['off', ['did not try', 'warn']],
]);
const TONES = new Map([['granted', 'good'], ['denied', 'bad'], ['released', 'faint'], ['use', 'faint']]);

const nameOf = job => `${job.cluster}/${job.job}`;
const labelOf = job => job.alias ?? job.job;
const also = observed => observed ? `, ${number(observed)}\u00a0observed` : '';
const chosenName = () => new URLSearchParams(location.hash.slice(1)).get('job');
const sought = () => byId('filter').value.trim();
const isSought = job =>
  [job.job, job.alias, job.tenant, job.user].some(text => text?.toLowerCase().includes(sought().toLowerCase()));
const JOB = ['Job', labelOf], TENANT = ['Tenant', job => job.tenant], USER = ['User', job => job.user];
const clusterOf = jobs => new Set(jobs.map(job => job.cluster).filter(Boolean)).size > 1 ?
  [['Cluster', job => job.cluster]] : [];

function clock(seconds) {
  const time = new Date(seconds * 1000), today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString('en-GB') :
    time.toLocaleString('en-GB', {day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit'});
}

const observedNote = event => event.observed ? ' (observed)' : '';
const describeRefusal = refusal => [
  html('b', {class: 'bad'}, refusal.reason + observedNote(refusal)), ` ${refusal.message}`,
  refusal.holder_ends ? `; its holder is expected to end by ${clock(refusal.holder_ends)}` : '',
  refusal.starts ? `; Slurm expects to start it at ${clock(refusal.starts)}` : '',
];

// The address may name a job without its cluster, and so several. Of one job's grants the last counts.
function findChosen({jobs, waiting = []}) {
  const names = job => [job.job, labelOf(job)].flatMap(id => [id, `${job.cluster}/${id}`]);
  const found = [...jobs, ...waiting].filter(job => names(job).includes(chosenName()));
  return [...new Map(found.map(job => [nameOf(job), job])).values()];
}

function describeChoice([job, ...others], driver) {
  if (!job)
    return faint(chosenName() ? `Job ${chosenName()} holds no trees now.` : 'Choose a job below to see its trees.');
  if (others.length)
    return `Clusters ${[job, ...others].map(each => each.cluster).join(', ')} each have a job ${chosenName()}: ` +
      'choose one below.';
  const title = html('b', {}, `Job ${labelOf(job)}`);
  if (!job.trees)
    return [title, ` of ${job.tenant} is waiting: `, ...describeRefusal(job)];
  const kind = job.type === 'sat' ? 'streaming tree' : 'low-latency tree';
  return [title, ` of ${job.tenant}: ${counted(job.trees.length, kind)} over ` +
    `${counted(sum(job.trees.map(tree => tree.members.length)), 'adapter')}. `,
  faint('A dot marks a root.' + (driver === 'soft' ? '' :
    ` These are the trees that were booked; with driver ${driver}, the switches' own manager lays out the real ones.`))];
}

function showSwitches(fabric, trees) {
  const names = new Map(fabric.switches.map(node => [node.guid, node.name]));
  const name = guid => names.get(guid) || guid;
  if (!trees.length)
    return update(byId('switches'));
  showTable(byId('switches'), [
    ['Rail', tree => String(tree.rail)],
    ...trees.some(tree => tree.group) ? [['Group', tree => String(tree.group)]] : [],
    ['Root', tree => name(tree.root), 'whole'],
    ['Switches below it', tree => tree.links.map(link => name(link.child)).join(', ') || 'none', 'prose'],
  ], trees);
}

function showWaiting(all) {
  const jobs = all.filter(isSought);
  byId('waiting').parentNode.hidden = !all.length;
  update(byId('waiting-note'), jobs.length > MOST_JOBS ? `the first ${MOST_JOBS} of ${number(jobs.length)}` : '');
  showTable(byId('waiting'), [
    ['Place', job => number(job.place)], JOB, ...clusterOf(all), TENANT, USER,
    ['Since', job => job.since && clock(job.since)],
    ['Hosts', job => job.hosts ?? '(pending)'],
    ['Why', describeRefusal, 'prose'],
  ], jobs.slice(0, MOST_JOBS), 'No waiting job matches.');
}

function choose(name) {
  history.replaceState(null, '', name ? `#${new URLSearchParams({job: name})}` : '#');
  dispatchEvent(new Event('hashchange'));
}

function showJobs(data) {
  const all = data.jobs.jobs, jobs = all.filter(isSought), found = findChosen(data.jobs);
  const chosen = found.length === 1 ? found[0] : null;
  showMap(byId('map'), data.fabric, chosen?.trees ?? []);
  update(byId('chosen'), describeChoice(found, data.telemetry.driver));
  showSwitches(data.fabric, chosen?.trees ?? []);
  showWaiting(data.jobs.waiting ?? []);
  update(byId('jobs-note'), jobs.length > MOST_JOBS ? `the newest ${MOST_JOBS} of ${number(jobs.length)}` : '');
  showTable(byId('jobs'), [
    JOB, ...clusterOf(all), TENANT, USER,
    ['Status', job => job.observed ? 'observed' : job.status],
    ['Trees', job => `${job.trees.length} ${job.type}`],
    ['Since', job => clock(job.since)],
    ['Hosts', job => job.hosts, 'rest'],
  ], jobs.slice(-MOST_JOBS).reverse(), sought() ? 'No job with trees matches.' : 'No job holds trees.',
  (line, job) => offer(line, nameOf(job), job === chosen, () => choose(job !== chosen && nameOf(job))));
}

// Our 0 is no limit, while Slurm's allows nothing. The lower of the two holds.
const jobLimit = tenant => Math.min(tenant.max_jobs || Infinity, tenant.slurm_max_jobs ?? Infinity);
const treeLimit = tenant => tenant.max_trees || Infinity;
const fullness = tenant => Math.max(tenant.jobs / jobLimit(tenant) || 0, tenant.trees / treeLimit(tenant));
const against = (used, limit, note = '') => limit === Infinity ? [number(used), faint(' (no limit)')] :
  meter(limit ? used / limit : 1, `${number(used)} of ${number(limit)}${note}`, used >= limit ? 'full' : '');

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
  return [...tenants.values()].sort((a, b) =>
    fullness(b) - fullness(a) || b.trees - a.trees || a.tenant.localeCompare(b.tenant));
}

function showTenants({telemetry}) {
  const tenants = tenantsOf(telemetry), hours = usage => number(usage?.tree_hours ?? 0, 2);
  showTable(byId('tenants'), [
    ['Tenant', tenant => tenant.tenant + (tenant.entitled === false ? ' (not entitled)' : '')],
    ['Jobs', tenant => against(tenant.jobs, jobLimit(tenant), jobLimit(tenant) === tenant.slurm_max_jobs ? ' (Slurm)' : '')],
    ['Trees', tenant => against(tenant.trees, treeLimit(tenant))],
    ['Refused', tenant => number(tenant.enforced?.refusals ?? 0) + also(tenant.observed?.refusals), 'number'],
    ['Tree-hours', tenant => hours(tenant.enforced), 'number'],
    ...tenants.some(tenant => tenant.observed) ? [['Observed hours', tenant => hours(tenant.observed), 'number']] : [],
  ], tenants, 'No tenant has asked for trees yet.');
}

// An account, and then all below it. A tenant's own count covers those only if it has a limit.
function branchOf(tenant, depth, tenants, jobs) {
  const isNamed = name => name?.toLowerCase() === tenant.tenant.toLowerCase();
  const below = tenants.filter(child => isNamed(child.parent)).map(child => branchOf(child, depth + 1, tenants, jobs));
  const held = [...jobs.filter(job => isNamed(job.tenant)), ...below.flatMap(([top]) => top.held)];
  return [{tenant, depth, held}, ...below.flat()];
}

function showAccounts({telemetry, jobs}) {
  const accounts = telemetry.tenants.filter(tenant => tenant.parent);
  const names = new Set(accounts.map(tenant => tenant.tenant.toLowerCase()));
  const tops = accounts.filter(tenant => !names.has(tenant.parent.toLowerCase()));
  byId('accounts').parentNode.hidden = !accounts.length;
  showTable(byId('accounts'), [
    ['Account', ({tenant, depth}) => [faint(depth ? `${'\u2003'.repeat(depth - 1)}\u2514 ` : ''), tenant.tenant,
      fullness(tenant) >= 1 ? html('b', {class: 'bad'}, ' at its limit') : ''], 'prose'],
    ['Jobs', ({held}) => number(held.length), 'number'],
    ['Trees', ({held}) => number(sum(held.map(job => job.trees.length))), 'number'],
  ], tops.flatMap(top => branchOf(top, 0, accounts, jobs.jobs)), '');
}

function showEvents(id, {events, earlier_events: earlier}, columns, ifEmpty) {
  update(byId(`${id}-note`), earlier ? `the latest ${number(events.length)} of ${number(events.length + earlier)}` : '');
  byId(`${id}-more`).hidden = !earlier;
  showTable(byId(id), [['Time', event => clock(event.time)], JOB, ...clusterOf(events), TENANT, ...columns],
    events, ifEmpty);
}

const describeHolder = holder => holder.user ? `${holder.job} of ${holder.user}` : holder.job;

function describeUse(event) {
  if (event.evidence)
    return event.message;
  const [text, tone] = USES.get(event.outcome) ?? [event.outcome, 'warn'];
  return [html('b', {class: tone}, text), ` ${event.message}`];
}

function describeEvent(event) {
  if (event.event === 'granted')
    return counted(event.trees, `${event.type} tree`) + (event.fallback ? `; streaming was missed: ${event.fallback}` : '');
  return event.outcome ? describeUse(event) : event.reason ?? event.message;
}

function showHistory({telemetry, refusals, events, uses, search}) {
  const none = what => `No ${what} in the history${search ? ' matches' : ''}.`;
  showEvents('refusals', refusals, [USER,
    ['Hosts', event => event.hosts],
    ['Held by', event => event.holders?.map(describeHolder).join(', '), 'whole'],
    ['Why', describeRefusal, 'prose'],
  ], none('refusal'));
  showEvents('events', events, [
    ['Event', event => html('span', {class: TONES.get(event.event) ?? 'warn'}, event.event + observedNote(event))],
    ['Detail', describeEvent, 'prose'],
  ], none('event'));
  showEvents('uses', uses, [USER, ['Outcome', describeUse, 'prose']], none('record of use'));
  update(byId('use-sums'), `Since ${clock(telemetry.history_starting_timestamp)}: ` +
    `${number(telemetry.history_grants)} granted; ` +
    [...USES].map(([outcome, [text]]) => `${number(telemetry[`history_use_${outcome}`])} ${text}`).join(', ') + '.');
}

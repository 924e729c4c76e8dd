// The status page's lists: jobs, drains, tenants, accounts, limits and the history.
'use strict';

const MOST_ROWS = 500;
const USES = new Map([
  ['used', ['used', 'good']], ['connected', ['connected only', 'warn']],
  ['fell_back', ['fell back', 'bad']], ['off', ['did not try', 'warn']], ['unused', ['measured as unused', 'bad']],
]);
// An event's name, its tone, and its name if the job is only observed.
const EVENTS = new Map([
  ['granted', ['granted', 'good', 'would be granted']], ['denied', ['refused', 'bad', 'would be refused']],
  ['released', ['gave trees back', 'faint', 'would give trees back']], ['use', ['use of trees', 'faint']],
  ['not_needed', ['needed no trees', 'faint', 'would need no trees']], ['shrunk', ['gave up nodes', 'warn']],
  ['repaired', ['trees rebuilt', 'warn']], ['tree_lost', ['lost a tree', 'bad']],
]);
const JOB_STATES = new Map([['pending', 'being set up'], ['releasing', 'being given back']]);
const TREE_TYPES = new Map([['sat', 'streaming'], ['llt', 'low-latency']]);

const nameOf = job => `${job.cluster}/${job.job}`;
const labelOf = job => job.alias ?? job.job;
const also = observed => observed ? `, ${number(observed)}\u00a0observed` : '';
const chosenName = () => new URLSearchParams(location.hash.slice(1)).get('job');
const sought = () => byId('filter').value.trim();
const countTrees = (count, type) => counted(count, `${TREE_TYPES.get(type)} tree`);
// Within a sentence, a name in another writing direction must not turn its neighbours round.
const isolated = name => html('bdi', {}, name);

// 2 if the search is one of the names, 1 if it is a part of one, and otherwise 0.
function likeness(names) {
  const text = sought().toLowerCase(), known = names.filter(Boolean).map(name => name.toLowerCase());
  if (known.includes(text))
    return 2;
  return Number(known.some(name => name.includes(text)));
}

// The likest first, and otherwise in the order given.
const rankBy = (rows, namesOf) => rows.map(row => ({row, rank: likeness(namesOf(row))})).sort((a, b) => b.rank - a.rank);

// The same rule as sharp_am has for the history.
function searchJobs(jobs) {
  const hasCluster = sought().includes('/');
  const idsOf = job => [job.job, labelOf(job)].map(id => hasCluster ? `${job.cluster}/${id}` : id);
  if (!sought())
    return jobs;
  return rankBy(jobs, job => [...idsOf(job), job.tenant, job.user]).filter(({rank}) => rank).map(({row}) => row);
}

// These lists hide nothing, but a search brings a row up from beyond their end.
const soughtFirst = (rows, namesOf) => rankBy(rows, namesOf).map(({row}) => row);
const cutNote = rows => rows.length > MOST_ROWS ? `${MOST_ROWS} of ${number(rows.length)}; search for the others` : '';

const JOB = ['Job', labelOf], TENANT = ['Tenant', job => job.tenant], USER = ['User', job => job.user];
const clusterOf = jobs => new Set(jobs.map(job => job.cluster).filter(Boolean)).size > 1 ?
  [['Cluster', job => job.cluster]] : [];

function clock(seconds) {
  const time = new Date(seconds * 1000), today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString('en-GB') :
    time.toLocaleString('en-GB', {day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit'});
}

const describeReason = ({reason, observed}) => observed ?
  html('i', {}, `Only observed. ${meaningOf(reason)}:`) : html('b', {class: 'bad'}, `${meaningOf(reason)}:`);
const whoEnds = refusal => refusal.holder_jobs?.length > 1 ? 'enough of its holders are' : 'its holder is';
const describeRefusal = refusal => [
  describeReason(refusal), ' ', isolated(refusal.message), ' ', html('code', {class: 'faint'}, `(${refusal.reason})`),
  refusal.holder_ends ? `; ${whoEnds(refusal)} expected to end by ${clock(refusal.holder_ends)}` : '',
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
  const title = [html('b', {}, `Job ${labelOf(job)}`), ' of ', isolated(job.tenant)];
  if (!job.trees)
    return [...title, ' is waiting. ', ...describeRefusal(job)];
  const trees = `${countTrees(job.trees.length, job.type)} over ` +
    counted(sum(job.trees.map(tree => tree.members.length)), 'adapter');
  if (job.observed)
    return [...title, ` is only observed, and was given nothing. It would get ${trees}. `, faint('A dot marks a root.')];
  if (driver === 'soft')
    return [...title, `: ${trees}. `, faint('A dot marks a root.')];
  return [...title, `: ${trees}. `, faint('A dot marks a root. These are the trees that were booked; ' +
    `with driver ${driver}, the switches' own manager lays out the real ones.`)];
}

function showSwitches(fabric, job) {
  const names = new Map(fabric.switches.map(node => [node.guid, node.name]));
  const name = guid => names.get(guid) || guid, trees = job?.trees ?? [];
  byId('switches').parentNode.hidden = !trees.length;
  update(byId('chosen-hosts'), trees.length ? `Hosts: ${job.hosts}` : '');
  showTable(byId('switches'), [
    ['Rail', tree => String(tree.rail)],
    ...trees.some(tree => tree.group) ? [['Group', tree => String(tree.group)]] : [],
    ['Root', tree => name(tree.root), 'whole'],
    ['Switches below it', tree => tree.links.map(link => name(link.child)).join(', ') || 'none', 'prose'],
  ], trees, '');
}

function showWaiting(all) {
  const jobs = searchJobs(all);
  byId('waiting').parentNode.hidden = !all.length;
  update(byId('waiting-note'), cutNote(jobs));
  showTable(byId('waiting'), [
    ['Place', job => number(job.place)], JOB, ...clusterOf(all), TENANT, USER,
    ['Since', job => job.since && clock(job.since)],
    ['Hosts', job => job.hosts ?? '(pending)'],
    ['Why', describeRefusal, 'prose'],
  ], jobs.slice(0, MOST_ROWS), 'No waiting job matches.');
}

// Scrolls no further than it must, so that the list below the map stays in view too.
function revealChoice() {
  const map = byId('map'), root = map.querySelector('.root');
  if (!chosenName())
    return;
  map.parentNode.scrollIntoView({block: 'nearest'});
  if (root)
    map.scrollLeft = root.cx.baseVal.value - map.clientWidth / 2;
}

function choose(name) {
  history.replaceState(null, '', name ? `#${new URLSearchParams({job: name})}` : '#');
  dispatchEvent(new Event('hashchange'));
}

function describeState(job) {
  if (job.observed)
    return 'observed: given nothing';
  return JOB_STATES.get(job.status) ?? job.status;
}

function showJobs(data) {
  const all = data.jobs.jobs, jobs = searchJobs([...all].reverse()), found = findChosen(data.jobs);
  const chosen = found.length === 1 ? found[0] : null;
  const decorate = (line, job) => {
    offer(line, nameOf(job), job === chosen, () => choose(job !== chosen && nameOf(job)));
    line.classList.toggle('observed', job.observed);
  };
  showMap(byId('map'), data.fabric, data.status.drains ?? [], chosen);
  update(byId('chosen'), describeChoice(found, data.telemetry.driver));
  showSwitches(data.fabric, chosen);
  showWaiting(data.jobs.waiting ?? []);
  update(byId('jobs-note'), cutNote(jobs));
  showTable(byId('jobs'), [
    JOB, ...clusterOf(all), TENANT, USER,
    ['Status', describeState, 'phrase'],
    ['Trees', job => `${job.observed ? 'would get ' : ''}${job.trees.length} ${TREE_TYPES.get(job.type)}`, 'phrase'],
    ['Since', job => clock(job.since)],
    ['Hosts', job => job.hosts, 'rest'],
  ], jobs.slice(0, MOST_ROWS), sought() ? 'No job with trees matches.' : 'No job holds trees.', decorate);
}

function describeDrained(drain) {
  if (drain.kind === 'fabric')
    return 'the whole fabric';
  const what = drain.peer ? `cable to ${drain.peer}` : drain.kind;
  return drain.present ? what : `${what}, not in the fabric now`;
}

function showDrains({status: {drains = []}}) {
  byId('drains').parentNode.hidden = !drains.length;
  showTable(byId('drains'), [
    ['Place', drain => drain.place, 'whole'],
    ['What', describeDrained, 'several'],
    ['Since', drain => clock(drain.since)],
    ['Reason', drain => drain.reason, 'prose'],
  ], drains, '');
}

// Our 0 is no limit, while Slurm's allows nothing. The lower of the two holds.
const jobLimit = tenant => Math.min(tenant.max_jobs || Infinity, tenant.slurm_max_jobs ?? Infinity);
const treeLimit = tenant => tenant.max_trees || Infinity;
const shareOf = (used, limit) => limit ? used / limit : 1;
const fullness = tenant => Math.max(shareOf(tenant.jobs, jobLimit(tenant)), shareOf(tenant.trees, treeLimit(tenant)));
const against = (used, limit, note = '') => limit === Infinity ? [number(used), faint(' (no limit)')] :
  meter(shareOf(used, limit), `${number(used)} of ${number(limit)}${note}`, used >= limit ? 'full' : '');

// Those that hold something or have a limit, and those that only have a past.
function tenantsOf(telemetry) {
  const areApart = telemetry.tenants.some(tenant => tenant.cluster);
  const nameIn = row => areApart ? `${row.cluster}/${row.tenant}` : row.tenant;
  const tenants = new Map(telemetry.tenants.map(tenant => [nameIn(tenant).toLowerCase(), {...tenant, tenant: nameIn(tenant)}]));
  for (const usage of telemetry.usage) {
    const key = nameIn(usage).toLowerCase();
    if (!tenants.has(key))
      tenants.set(key, {tenant: nameIn(usage), jobs: 0, trees: 0,
        max_jobs: telemetry.default_max_jobs, max_trees: telemetry.default_max_trees});
    tenants.get(key)[usage.observed ? 'observed' : 'enforced'] = usage;
  }
  return [...tenants.values()].sort((a, b) =>
    fullness(b) - fullness(a) || b.trees - a.trees || a.tenant.localeCompare(b.tenant));
}

function showTenants({telemetry}) {
  const tenants = tenantsOf(telemetry), hours = usage => number(usage?.tree_hours ?? 0, 2);
  const notes = ['nearest to a limit first', telemetry.observed_jobs && 'observed jobs count too', cutNote(tenants)];
  update(byId('tenants-note'), notes.filter(Boolean).join('; '));
  showTable(byId('tenants'), [
    ['Tenant', tenant => [clipIfLong(tenant.tenant), tenant.entitled === false ? faint(' (may not use SHARP)') : '']],
    ['Jobs', tenant => against(tenant.jobs, jobLimit(tenant), jobLimit(tenant) === tenant.slurm_max_jobs ? ' (Slurm)' : '')],
    ['Trees', tenant => against(tenant.trees, treeLimit(tenant))],
    ['Refused', tenant => number(tenant.enforced?.refusals ?? 0) + also(tenant.observed?.refusals), 'number'],
    ['Tree-hours', tenant => hours(tenant.enforced), 'number'],
    ...tenants.some(tenant => tenant.observed) ? [['Observed hours', tenant => hours(tenant.observed), 'number']] : [],
  ], soughtFirst(tenants, tenant => [tenant.tenant]).slice(0, MOST_ROWS), 'No tenant has asked for trees yet.');
}

// An account, and then all below it. A tenant's own count covers those only if it has a limit.
function branchOf(tenant, depth, tenants, jobs) {
  const isNamed = (name, {cluster}) => name?.toLowerCase() === tenant.tenant.toLowerCase() &&
    (!tenant.cluster || cluster === tenant.cluster);
  const below = tenants.filter(child => isNamed(child.parent, child)).map(child => branchOf(child, depth + 1, tenants, jobs));
  const held = [...jobs.filter(job => isNamed(job.tenant, job)), ...below.flatMap(([top]) => top.held)];
  return [{tenant, depth, held}, ...below.flat()];
}

function showAccounts({telemetry, jobs}) {
  const accounts = telemetry.tenants.filter(tenant => tenant.parent);
  const names = new Set(accounts.map(tenant => `${tenant.cluster}/${tenant.tenant.toLowerCase()}`));
  const tops = accounts.filter(tenant => !names.has(`${tenant.cluster}/${tenant.parent.toLowerCase()}`));
  byId('accounts').parentNode.hidden = !accounts.length;
  showTable(byId('accounts'), [
    ['Account', ({tenant, depth}) => [faint(depth ? `${'\u2003'.repeat(depth - 1)}\u2514 ` : ''), tenant.tenant,
      fullness(tenant) >= 1 ? html('b', {class: 'bad'}, ' at its limit') : ''], 'prose'],
    ['Jobs', ({held}) => number(held.length), 'number'],
    ['Trees', ({held}) => number(sum(held.map(job => job.trees.length))), 'number'],
  ], tops.flatMap(top => branchOf(top, 0, accounts, jobs.jobs)), '');
}

// An association is named ACCOUNT, ACCOUNT/USER or ACCOUNT/USER/PARTITION.
function associationLimit(key, most) {
  const names = key.split('/'), [account, user, partition] = names;
  if (partition)
    return {names, most, who: `user ${user} in account ${account}, in partition ${partition}`};
  if (user)
    return {names, most, who: `user ${user} in account ${account}`};
  return {names, most, who: `account ${account}, with those below it`};
}

// A job takes one licence, so a limit per job matters only if it is 0.
function limitsOf({limits = {}, per_job: perJob = {}, qos = {}}) {
  const barred = Object.keys(perJob).filter(key => perJob[key] === 0);
  const ofQos = Object.entries(qos).flatMap(([name, set]) => [
    [`QOS ${name}`, set.jobs], [`each user in QOS ${name}`, set.jobs_per_user],
    [`each account in QOS ${name}`, set.jobs_per_account], [`each job in QOS ${name}`, set.per_job === 0 ? 0 : undefined],
  ].filter(([, most]) => most >= 0).map(([who, most]) => ({names: [name], most, who})));
  return [
    ...Object.entries(limits).map(([key, most]) => associationLimit(key, most)),
    ...barred.map(key => associationLimit(key, 0)).map(limit => ({...limit, who: `each job of ${limit.who}`})),
    ...ofQos,
  ];
}

function showLimits({limits: byCluster}) {
  const limits = Object.entries(byCluster).flatMap(([cluster, rules]) => limitsOf(rules).map(limit => ({...limit, cluster})));
  limits.sort((a, b) => a.most - b.most);
  byId('limits').parentNode.hidden = !limits.length;
  update(byId('limits-note'), cutNote(limits) || 'a QOS\'s limit replaces an account\'s or user\'s');
  showTable(byId('limits'), [
    ['Applies to', limit => limit.who, 'prose'], ...clusterOf(limits),
    ['Jobs with trees', limit => limit.most ? `at most ${number(limit.most)}` : html('b', {class: 'bad'}, 'none'), 'number'],
  ], soughtFirst(limits, limit => limit.names).slice(0, MOST_ROWS), '');
}

function showEvents(id, {events, earlier_events: earlier}, columns, ifEmpty) {
  const which = sought() ? 'best' : 'latest';
  update(byId(`${id}-note`), earlier ? `the ${which} ${number(events.length)} of ${number(events.length + earlier)}` : '');
  byId(`${id}-more`).hidden = !earlier;
  showTable(byId(id), [['Time', event => clock(event.time)], JOB, ...clusterOf(events), TENANT, ...columns],
    events, ifEmpty);
}

const describeHolder = holder => holder.user ? `job ${labelOf(holder)} of ${holder.user}` : `job ${labelOf(holder)}`;

function describeHolders({holders = [], more_holders: more}) {
  const named = holders.map(describeHolder).join(', ');
  return more ? `${named}, and ${number(more)} more` : named;
}

// One collective proves use, but only whole counts prove that there was none.
function judgeCounts(counts) {
  if (counts.sharp_collectives)
    return USES.get('used');
  if (counts.partial)
    return ['not known yet', 'faint'];
  if (counts.other_collectives && !counts.stood_aside)
    return ['not used', 'bad'];
  return ['not known', 'faint'];
}

function describeUse(event) {
  const [text, tone] = event.evidence ? judgeCounts(event.evidence) : USES.get(event.outcome) ?? [event.outcome, 'warn'];
  return [html('b', {class: tone}, text), ` ${event.message}`];
}

function nameEvent(event) {
  const [name, tone, ifObserved] = EVENTS.get(event.event) ?? [event.event.replaceAll('_', ' '), 'warn'];
  if (event.observed)
    return html('i', {class: 'faint'}, ifObserved ?? `${name} (observed)`);
  return html('span', {class: tone}, name);
}

function describeEvent(event) {
  if (event.event === 'granted' && event.fallback)
    return [`${countTrees(event.trees, event.type)}, in place of streaming ones. ${meaningOf(event.fallback)}: `,
      isolated(event.message)];
  if (event.event === 'granted')
    return countTrees(event.trees, event.type);
  if (event.event === 'use')
    return describeUse(event);
  if (event.event === 'denied')
    return [`${meaningOf(event.reason)}: `, isolated(event.message)];
  return event.message;
}

function showHistory({telemetry, refusals, events, uses, search}) {
  const none = what => `No ${what} in the history${search ? ' matches' : ''}.`;
  showEvents('refusals', refusals, [USER,
    ['Hosts', event => event.hosts],
    ['Held by', describeHolders, 'several'],
    ['Why', describeRefusal, 'prose'],
  ], none('refusal'));
  showEvents('events', events, [
    ['Event', nameEvent],
    ['Detail', describeEvent, 'prose'],
  ], none('event'));
  showEvents('uses', uses, [USER, ['Outcome', describeUse, 'prose']], none('record of use'));
  update(byId('use-sums'), `Since ${clock(telemetry.history_starting_timestamp)}: ` +
    `${number(telemetry.history_grants)} granted; ` +
    [...USES].map(([outcome, [text]]) => `${number(telemetry[`history_use_${outcome}`])} ${text}`).join(', ') + '.');
}

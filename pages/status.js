// The status page: asks /api/v1 again and again, and shows what it says. It changes nothing.
'use strict';

// The status is small, and is asked for at every beat. A beat and its lateness stay under 5 s.
const BEAT_MS = 1000, LATE_MS = 2500, PATIENCE_MS = 15000, LISTS_MS = 4000, TYPING_MS = 200;
const FIRST_EVENTS = 50, MOST_EVENTS = 100000, FREE_TRIES = 5, PAUSE_S = 3;
const lengths = {refusals: FIRST_EVENTS, events: FIRST_EVENTS, uses: FIRST_EVENTS};
const TRIAL_VERDICTS = new Map([
  ['pays', ['SHARP pays', 'good']],
  ['does_not_pay', ['SHARP works, but does not pay at large sizes', 'warn']],
  ['no_manager', ['SHARP does not work, since NVIDIA\'s manager does not answer', 'bad']],
  ['refused', ['SHARP does not work here, since NVIDIA\'s manager refuses adapters', 'bad']],
  ['wrong_results', ['an all-reduce gave wrong sums', 'bad']],
  ['not_used', ['no all-reduce was seen to use SHARP', 'bad']],
  ['not_granted', ['the job got no trees, so nothing was run', 'warn']],
]);
let listsDue = 0;
let latest = null, timer = null, wrongTries = 0;
// A session ends at sign-out. The question changes with the search, and with the lists' lengths.
let session = 0, question = 0, isAsking = false;

const showAlerts = findings => update(byId('alerts'), findings.map(({status = 'fault', check, detail, mend}) =>
  html('p', {class: status}, check ? `${check}: ` : '', detail, mend ? html('span', {}, `To mend: ${mend}`) : '')));

// What an administrator has chosen, and a reader of the figures must know.
function noticesOf({mode, drains = [], enforce_partitions: partitions, enforce_accounts: accounts}) {
  const notices = [], whole = drains.find(drain => drain.kind === 'fabric');
  const enforced = [partitions && `partitions ${partitions}`, accounts && `accounts ${accounts}`].filter(Boolean);
  if (mode === 'off')
    notices.push('Mode off: new jobs are neither given trees nor refused.');
  if (mode === 'observe' && enforced.length)
    notices.push(`Mode observe: only jobs of ${enforced.join(' or ')} are given trees or refused. ` +
      'For the others, the map and the lists show what would happen.');
  else if (mode === 'observe')
    notices.push('Mode observe: jobs are neither given trees nor refused. The map and the lists show what would happen.');
  if (whole)
    notices.push(`The whole fabric is drained, so no new job gets trees: ${whole.reason}`);
  else if (drains.length)
    notices.push(`${counted(drains.length, 'place is', 'places are')} drained: see the map, and the list below the jobs.`);
  return notices;
}

function formatBytes(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB'], power = Math.min(units.length - 1, Math.floor(Math.log2(bytes) / 10));
  return `${number(bytes / 1024 ** power)} ${units[power]}`;
}

function describeTrial(trial) {
  if (!trial)
    return [faint('No trial has been run. '), html('code', {class: 'faint'}, 'sharp_cmd trial'), faint(' measures whether SHARP pays here.')];
  const [verdict, tone] = TRIAL_VERDICTS.get(trial.verdict) ?? ['the runs cannot be compared', 'warn'];
  const parts = [`Last trial, ${clock(trial.time)}, on `, isolated(trial.hosts), ': ', html('b', {class: tone}, verdict)];
  if (trial.pays_from)
    parts.push(` for messages from ${formatBytes(trial.pays_from)}`);
  if (trial.best_speedup_percent)
    parts.push(`; at best ${number(trial.best_speedup_percent / 100, 2)} times as fast`);
  if (trial.best_speedup_percent && trial.best_size)
    parts.push(`, at ${formatBytes(trial.best_size)}`);
  return [...parts, '.'];
}

function showHealth({status, telemetry}) {
  const faults = status.findings.filter(finding => finding.status !== 'ok');
  const well = status.findings.filter(finding => finding.status === 'ok');
  const notices = noticesOf(status);
  if (telemetry.stuck_grants)
    faults.push({detail: `The driver has failed to remove ${counted(telemetry.stuck_grants, 'grant')}.`});
  showAlerts(faults);
  update(byId('health'), faults.length ? '' : html('b', {class: 'good'}, notices.length ? 'No faults. ' : 'All is well. '),
    faint(well.map(({check, detail}) => `${check}: ${detail}`).join(' · ')));
  update(byId('about'), `${status.etcd ? `${status.etcd.active} (active)` : telemetry.metadata_host} · ` +
    `driver ${status.driver} · mode ${status.mode} · ${status.version}`);
  update(byId('notices'), notices.map(text => html('p', {}, text)));
  update(byId('trial'), describeTrial(status.last_trial));
}

function describeMean({count, sum_ms: total}) {
  if (!count)
    return '–';
  if (total / count < 10000)
    return `${number(total / count)} ms`;
  return formatWait(total / count / 1000);
}

function showSummary({telemetry, fabric, jobs}) {
  const busy = fabric.switches.filter(node => node.trees), time = telemetry.time_to_grant;
  // A job that needs no trees is counted with the reasons, but was refused nothing.
  const refused = byReason => sum(Object.values(byReason)) - byReason.not_needed;
  const needless = telemetry.history_refusals.not_needed + telemetry.history_observed_refusals.not_needed;
  const since = `since ${clock(telemetry.history_starting_timestamp)}`;
  const unused = telemetry.history_use_fell_back + telemetry.history_use_off + telemetry.history_use_unused;
  update(byId('updated'), `Updated ${clock(telemetry.metadata_timestamp)}`);
  update(byId('shape'), `${fabric.shape}, ${counted(fabric.switches.length, 'switch', 'switches')}, ` +
    counted(fabric.hosts, 'host'));
  showTiles(byId('tiles'), [
    ['Jobs with trees', number(telemetry.active_jobs),
      `${number(jobs.waiting?.length ?? 0)} waiting${also(telemetry.observed_jobs)}`],
    ['Trees', number(telemetry.active_trees), `${counted(telemetry.active_sat_jobs, 'job')} streaming`],
    [telemetry.observed_jobs ? 'Switches booked' : 'Switches in use', number(busy.length), `${number(busy.filter(node => node.use === 100).length)} full` +
      (telemetry.observed_jobs ? ', observed jobs included' : '')],
    ['Granted', number(telemetry.history_grants), since + also(telemetry.history_observed_grants)],
    ['Seen to be used', number(telemetry.history_use_used), `${number(unused)} without use`],
    ['Refused', number(refused(telemetry.history_refusals)),
      since + also(refused(telemetry.history_observed_refusals))],
    ...needless ? [['Needed no trees', number(needless), 'within NVLink']] : [],
    ['Leaks reclaimed', number(telemetry.history_reclaimed_leaks), since],
    ['Time to grant', describeMean(time), 'mean'],
    ...'history_key_violations' in telemetry ?
      [['Key violations', number(telemetry.history_key_violations), since]] : [],
  ]);
}

function showSignedIn(signedIn) {
  byId('sign-in').hidden = signedIn;
  byId('sign-out').hidden = !signedIn;
  document.querySelector('main').hidden = !latest;
}

function markStale(isStale) {
  document.querySelector('main').classList.toggle('stale', isStale);
  byId('alerts').classList.toggle('urgent', isStale);
  document.title = isStale ? 'Out of date: slurm-sharp' : 'slurm-sharp';
}

function showStale(why) {
  const standbys = latest?.status.etcd?.standbys ?? [];
  showSignedIn(true);
  markStale(true);
  update(byId('health'));
  showAlerts([{detail: why + (latest ? ' What is shown is out of date.' : '') +
    (standbys.length ? ` ${standbys.join(' or ')} stood by, and may be active now.` : '')}]);
}

function signOut(why) {
  session++;
  isAsking = false;
  markStale(false);
  clearTimeout(timer);
  sessionStorage.removeItem('token');
  latest = null;
  for (const place of document.querySelectorAll('header span, main :is(div, p, span)[id]:not(#legend)'))
    place.replaceChildren();
  showSignedIn(false);
  showAlerts(why ? [{detail: why}] : []);
  byId('token').focus();
}

// All callers at one address share its guesses, so after a few the form waits as sharp_am would ask.
function turnAway(failure) {
  const isUnknown = failure.status === 401, why = isUnknown ? 'sharp_am does not know that token.' :
    'Other unknown tokens came from this address, so sharp_am passed that one over.';
  if (isUnknown && ++wrongTries <= FREE_TRIES)
    return signOut(why);
  signOut(`${why} There were too many tries: wait ${PAUSE_S} s.`);
  byId('enter').disabled = true;
  setTimeout(() => byId('enter').disabled = false, 1000 * PAUSE_S);
}

// Without "omit", a refused token would bring up the browser's own password dialog.
async function ask(path, token) {
  const reply = await fetch(`api/v1/${path}`, {
    headers: {Authorization: `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(token)))}`},
    credentials: 'omit', signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!reply.ok)
    throw Object.assign(new Error(`HTTP ${reply.status}`), {status: reply.status});
  return reply.json();
}

// The status comes first and alone, so that a wrong token costs one guess.
async function askAll(token) {
  const status = await ask('status', token), search = sought(), asked = question;
  if (latest && performance.now() < listsDue)
    return {status};
  const query = (id, more) => new URLSearchParams({last: lengths[id], ...search && {search}, ...more});
  const [telemetry, fabric, jobs, limits, refusals, events, uses] = await Promise.all([
    'telemetry', 'switches', 'jobs', 'slurm-limits', `refusals?${query('refusals')}`, `history?${query('events')}`,
    `history?${query('uses', {event: 'use'})}`,
  ].map(path => ask(path, token)));
  return {status, search, asked, telemetry, fabric, jobs, limits, refusals, events, uses};
}

function showAll(fresh) {
  const isFirst = !latest;
  latest = {...latest, ...fresh};
  wrongTries = 0;
  showSignedIn(true);
  markStale(false);
  showHealth(latest);
  if (!fresh.telemetry)
    return;
  if (fresh.asked === question)
    listsDue = performance.now() + LISTS_MS;
  for (const show of [showSummary, showJobs, showDrains, showTenants, showAccounts, showLimits, showHistory])
    show(latest);
  if (isFirst)
    revealChoice();
}

function askWithin(ms) {
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refresh(), ms);
}

// One request is under way at a time, and only a sign-out abandons it. So nothing that the reader
// does can put off the moment at which silence is noticed.
async function refresh() {
  const token = sessionStorage.getItem('token'), own = session;
  if (isAsking)
    return;
  clearTimeout(timer);
  if (!token)
    return signOut();
  isAsking = true;
  const late = setTimeout(() => own === session && showStale('sharp_am does not answer.'), LATE_MS);
  const outcome = await askAll(token).catch(failure => failure);
  clearTimeout(late);
  if (own !== session)
    return;
  isAsking = false;
  const failure = outcome instanceof Error && outcome;
  // A token that has worked is kept while someone else's guesses shut it out.
  if (failure.status === 401 || (failure.status === 429 && !latest))
    return turnAway(failure);
  askWithin(outcome.asked < question ? TYPING_MS : BEAT_MS);
  if (!failure)
    return showAll(outcome);
  listsDue = 0;
  showStale(failure.status === 429 ? 'There were too many tries with unknown tokens from this address.' :
    `sharp_am does not answer (${failure.message}).`);
}

// Only the first key after an answer sets the timer, so steady typing does not keep it from running out.
function askAnew() {
  question++;
  if (listsDue && !isAsking)
    askWithin(TYPING_MS);
  listsDue = 0;
}

byId('sign-in').onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem('token', byId('token').value.trim());
  byId('token').value = '';
  refresh();
};
byId('sign-out').onclick = () => signOut();
window.onresize = () => latest && showJobs(latest);
window.onhashchange = () => {
  if (!latest)
    return;
  showJobs(latest);
  revealChoice();
};
byId('filter').oninput = () => {
  for (const id of Object.keys(lengths))
    lengths[id] = FIRST_EVENTS;
  showJobs(latest);
  askAnew();
};
for (const id of Object.keys(lengths)) {
  byId(`${id}-more`).onclick = () => {
    lengths[id] = Math.min(MOST_EVENTS, 4 * lengths[id]);
    askAnew();
  };
}
byId('legend').append(...legend(MAP_LEGEND));
document.addEventListener('visibilitychange', () => {
  if (!document.hidden && sessionStorage.getItem('token'))
    refresh();
});
refresh();

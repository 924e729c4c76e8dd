// The status page: asks /api/v1 again and again, and shows what it says. It changes nothing.
'use strict';

// The status is small, and is asked for at every beat. A beat and its lateness stay under 5 s.
const BEAT_MS = 1000, LATE_MS = 2500, PATIENCE_MS = 15000, LISTS_MS = 4000, TYPING_MS = 200;
const FIRST_EVENTS = 50, MOST_EVENTS = 100000, FREE_TRIES = 5, PAUSE_S = 3;
const lengths = {refusals: FIRST_EVENTS, events: FIRST_EVENTS, uses: FIRST_EVENTS};
let latest = null, timer = null, round = 0, listsDue = 0, wrongTries = 0;

const showAlerts = findings => update(byId('alerts'), findings.map(({status = 'fault', check, detail, mend}) =>
  html('p', {class: status}, check ? `${check}: ` : '', detail, mend ? html('span', {}, `To mend: ${mend}`) : '')));

function showHealth({status, telemetry}) {
  const faults = status.findings.filter(finding => finding.status !== 'ok');
  const well = status.findings.filter(finding => finding.status === 'ok');
  const only = [['in partitions', status.enforce_partitions], ['for accounts', status.enforce_accounts]]
    .filter(([, names]) => names && status.mode === 'observe').map(([what, names]) => `, enforced ${what} ${names}`);
  if (telemetry.stuck_grants)
    faults.push({detail: `The driver has failed to remove ${counted(telemetry.stuck_grants, 'grant')}.`});
  showAlerts(faults);
  update(byId('health'), faults.length ? '' : html('b', {class: 'good'}, 'All is well. '),
    faint(well.map(({check, detail}) => `${check}: ${detail}`).join(' · ')));
  update(byId('about'), `${status.etcd ? `${status.etcd.active} (active)` : telemetry.metadata_host} · ` +
    `driver ${status.driver} · mode ${status.mode}${only.join('')} · ${status.version}`);
}

function showSummary({telemetry, fabric, jobs}) {
  const busy = fabric.switches.filter(node => node.trees), time = telemetry.time_to_grant;
  const total = byReason => sum(Object.values(byReason));
  const since = `since ${clock(telemetry.history_starting_timestamp)}`;
  const mean = time.sum_ms / time.count;
  update(byId('updated'), `Updated ${clock(telemetry.metadata_timestamp)}`);
  update(byId('shape'), `${fabric.shape}, ${counted(fabric.switches.length, 'switch', 'switches')}, ` +
    counted(fabric.hosts, 'host'));
  showTiles(byId('tiles'), [
    ['Jobs with trees', number(telemetry.active_jobs),
      `${number(jobs.waiting?.length ?? 0)} waiting${also(telemetry.observed_jobs)}`],
    ['Trees', number(telemetry.active_trees), `${counted(telemetry.active_sat_jobs, 'job')} streaming`],
    ['Switches in use', number(busy.length), `${number(busy.filter(node => node.use === 100).length)} full`],
    ['Granted', number(telemetry.history_grants), since + also(telemetry.history_observed_grants)],
    ['Seen to be used', number(telemetry.history_use_used), `${number(telemetry.history_use_fell_back)} fell back`],
    ['Refused', number(total(telemetry.history_refusals)),
      since + also(total(telemetry.history_observed_refusals))],
    ['Leaks reclaimed', number(telemetry.history_reclaimed_leaks), since],
    ['Time to grant', !time.count ? '–' : mean < 1000 ? `${number(mean)} ms` : `${number(mean / 1000, 1)} s`, 'mean'],
    ...'history_key_violations' in telemetry ?
      [['Key violations', number(telemetry.history_key_violations), since]] : [],
  ]);
}

function showSignedIn(signedIn) {
  byId('sign-in').hidden = signedIn;
  byId('sign-out').hidden = !signedIn;
  document.querySelector('main').hidden = !latest;
}

function showStale(why) {
  const standbys = latest?.status.etcd?.standbys ?? [];
  showSignedIn(true);
  document.querySelector('main').classList.add('stale');
  update(byId('health'));
  showAlerts([{detail: why + (latest ? ' What is shown is out of date.' : '') +
    (standbys.length ? ` ${standbys.join(' or ')} stood by, and may be active now.` : '')}]);
}

function signOut(why) {
  round++;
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
  const status = await ask('status', token), search = sought();
  if (latest && performance.now() < listsDue)
    return {status};
  const query = (id, more) => new URLSearchParams({last: lengths[id], ...search && {search}, ...more});
  const [telemetry, fabric, jobs, refusals, events, uses] = await Promise.all([
    'telemetry', 'switches', 'jobs', `refusals?${query('refusals')}`, `history?${query('events')}`,
    `history?${query('uses', {event: 'use'})}`,
  ].map(path => ask(path, token)));
  return {status, search, telemetry, fabric, jobs, refusals, events, uses};
}

function showAll(fresh) {
  latest = {...latest, ...fresh};
  wrongTries = 0;
  showSignedIn(true);
  document.querySelector('main').classList.remove('stale');
  showHealth(latest);
  if (!fresh.telemetry)
    return;
  listsDue = performance.now() + LISTS_MS;
  for (const show of [showSummary, showJobs, showTenants, showAccounts, showHistory])
    show(latest);
}

async function refresh() {
  const token = sessionStorage.getItem('token'), own = ++round;
  clearTimeout(timer);
  if (!token)
    return signOut();
  const late = setTimeout(() => own === round && showStale('sharp_am does not answer.'), LATE_MS);
  const outcome = await askAll(token).catch(failure => failure);
  clearTimeout(late);
  if (own !== round)
    return;
  const failure = outcome instanceof Error && outcome;
  // A token that has worked is kept while someone else's guesses shut it out.
  if (failure.status === 401 || (failure.status === 429 && !latest))
    return turnAway(failure);
  timer = setTimeout(() => document.hidden || refresh(), BEAT_MS);
  if (!failure)
    return showAll(outcome);
  listsDue = 0;
  showStale(failure.status === 429 ? 'There were too many tries with unknown tokens from this address.' :
    `sharp_am does not answer (${failure.message}).`);
}

// An answer that is under way is to the former question, and is dropped.
function askAnew() {
  round++;
  listsDue = 0;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
}

byId('sign-in').onsubmit = event => {
  event.preventDefault();
  sessionStorage.setItem('token', byId('token').value.trim());
  byId('token').value = '';
  refresh();
};
byId('sign-out').onclick = () => signOut();
window.onresize = window.onhashchange = () => latest && showJobs(latest);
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

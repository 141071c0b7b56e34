// Rollback and rewind. Each shows its plan, from a dry run, before it can be confirmed.
import { messageOf, post, topologyPath } from '../api.js';
import { clock, plural } from '../format.js';
import { html, useEffect, useState } from '../view.js';
import { Outcome } from './basics.js';
import { Confirm, numberOf, swapNotes, WaitField } from './confirm.js';

/** A refusal names the command's flag that would overrule it, and only then is that offered. @type {Record<string, string>} */
const consents = {
  '--allow-duplicates': 'Let those sinks write their output twice',
  '--drop-state': 'Discard the state that does not fit',
  '--drop-positions': 'Discard the positions that do not fit',
  '--keep-positions': 'Go on from the present positions',
};

/** @template {{refusal?: string}} Plan @param {string} path @param {string | number} to */
function usePlan(path, to) {
  const [given, give] = useState(/** @type {string[]} */ ([]));
  const [answer, setAnswer] = useState(/** @type {{given?: string[], plan?: Plan, trouble?: string}} */ ({}));
  const options = { to, ...Object.fromEntries(given.map((flag) => [flag.slice(2).replace('-', '_'), true])) };
  useEffect(() => {
    let wanted = true;
    post(path, { ...options, dry_run: true })
      .then((plan) => ({ plan, trouble: plan.refusal }), (error) => ({ trouble: messageOf(error) }))
      .then((got) => wanted && setAnswer({ ...got, given }));
    return () => void (wanted = false);
  }, [given]);
  const { plan, trouble } = answer;
  /** @param {string} flag */
  const toggle = (flag) => give(given.includes(flag) ? given.filter((other) => other !== flag) : [...given, flag]);
  const offered = Object.keys(consents).filter((flag) => trouble?.includes(flag) || given.includes(flag) || answer.given?.includes(flag));
  const form = html`
    ${!answer.given && html`<p>Working out what it would do…</p>`}
    <${Outcome} of=${{ trouble }} />
    ${offered.map((flag) => html`
      <label key=${flag}><span>${consents[flag]} <code>${flag}</code></span><input type="checkbox" name=${flag.slice(2)} checked=${given.includes(flag)} onChange=${() => toggle(flag)} /></label>`)}
    <${WaitField} />`;
  /** @param {(name: string) => string} field */
  const carryOut = (field) => post(path, { ...options, wait_secs: numberOf(field('wait')) });
  return { plan, form, carryOut, ready: answer.given === given && !trouble };
}

/** @param {string | undefined} savepoint */
const wayBack = (savepoint) => savepoint && `Savepoint ${savepoint} has the state from before this.`;

/** @param {{name: string, version: number, close: () => void}} props */
export function Rollback({ name, version, close }) {
  /** @type {ReturnType<typeof usePlan<DeployPlan>>} */
  const { plan, form, carryOut, ready } = usePlan(topologyPath(name, 'rollback'), version);
  /** @type {import('./confirm.js').Act} */
  const act = async (field) => {
    const { version: now, swapped } = await carryOut(field);
    return [`It runs version ${now}.`, ...(swapped ? swapNotes(swapped) : []), wayBack(swapped?.savepoint)].join(' ');
  };
  return html`
    <${Confirm} verb="Roll back" object="${name} to version ${version}" topology=${name} ready=${ready && plan?.action !== 'none'} act=${act} close=${close}>
      ${plan && html`
        <p>${plan.action === 'none' ? 'It already runs that code and config.' : `That code and config become version ${plan.version}, with today's state and positions.`}</p>
        <ul>${[plan.changes, plan.state, plan.by_hand].flat().map((line) => line && html`<li>${line}</li>`)}${plan.inactive && html`<li>It stays inactive.</li>`}</ul>`}
      ${form}
    <//>`;
}

/** @param {{name: string, label: string, close: () => void}} props */
export function Rewind({ name, label, close }) {
  /** @type {ReturnType<typeof usePlan<RewindPlan>>} */
  const { plan, form, carryOut, ready } = usePlan(topologyPath(name, 'rewind'), label);
  /** @type {import('./confirm.js').Act} */
  const act = async (field) => {
    const { savepoint, warnings = [] } = await carryOut(field);
    return ['Rewound.', ...warnings, wayBack(savepoint)].join(' ');
  };
  return html`
    <${Confirm} verb="Rewind" object="${name} to ${label}" topology=${name} danger ready=${ready} act=${act} close=${close}>
      ${plan && html`
        <p>Today's code gets the state and positions of ${clock(plan.to.time)}, so the input since then comes again.</p>
        <ul>
          ${plan.effects.map((e) => html`<li class=${e.duplicates ? 'loss' : ''}><b>${e.component}</b> ${e.effect}.</li>`)}
          ${plan.rejected > 0 && html`<li>It discards the ${plural(plan.rejected, 'tuple')} rejected since then, whose input comes again.</li>`}
          ${plan.returning && html`<li>It stores again ${plural(plan.returning, 'rejected tuple')} that the savepoint had, to be resent once more.</li>`}
        </ul>`}
      ${form}
    <//>`;
}

// Live tuples of a stream.
import { clock, count } from '../format.js';
import { Card, Empty, tuple } from '../parts/basics.js';
import { CopyButton, useSteady } from '../parts/reading.js';
import { useWatch } from '../parts/watch.js';
import { html, useMemo } from '../view.js';

const kept = 200;

/** Drawn once, since the list changes several times a second. @param {{of: Tapped}} props */
const Row = ({ of }) => useMemo(() => html`
  <div class="row copies"><span>${clock(of.time)}</span><span>task ${of.task} · ${of.stream}</span>${tuple(of.tuple)}<${CopyButton} value=${of.tuple} /></div>`, [of]);

/** @param {TabProps} props */
export function Tap({ figures: { name, components } }) {
  const empty = { tuples: /** @type {Tapped[]} */ ([]), skipped: 0 };
  const { form, note, open, seen } = useWatch('tap', name, components.filter((c) => !c.system), empty, ({ tuples, skipped }, line) =>
    ({ tuples: line.tapped ? [line.tapped, ...tuples.slice(0, kept - 1)] : tuples, skipped: skipped + (line.skipped ?? 0) }));
  const { shown: tuples, held, handlers } = useSteady(seen.tuples);
  return html`${form}
    <${Card} title="Tuples" note=${html`${open && held && html`<span>Held while you read</span>`} ${seen.skipped > 0 && `${count(seen.skipped)} skipped`} ${note}`}>
      <div class="pane" tabindex="0" ...${handlers}>
        ${tuples.map((t) => html`<${Row} key=${t} of=${t} />`)}
        ${tuples.length === 0 && html`<${Empty}>${open ? 'Waiting for a tuple…' : 'A tap shows what a component emits, newest first. It never makes the topology wait.'}<//>`}
      </div>
    <//>`;
}

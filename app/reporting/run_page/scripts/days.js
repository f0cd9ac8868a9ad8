// The bars, decisions and prompts of some days, unpacked when they are asked for.
const Days = (() => {
  function candles(packed) {
    if (!packed) return [];
    let [time, paise, next] = [0, 0, 0];
    const price = () => (paise += packed.paise_steps[next++]) / 100;
    return packed.time_steps.map((step) => ({ time: (time += step), open: price(), high: price(), low: price(), close: price() }));
  }

  function unpack(packed) {
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  // `first` and `last` count the run's days from 0.
  async function read(first, last) {
    const days = await Promise.all(Page.data.packed_days.slice(first, last + 1).map(unpack));
    return {
      bars: days.flatMap(({ bars }) => candles(bars)),
      barsOf: (contract) => days.flatMap(({ contracts }) => candles(contracts[contract])),
      ticks: days.flatMap(({ ticks, lines }) => ticks.map((tick) => ({ ...tick, lines }))),
    };
  }

  return { read };
})();

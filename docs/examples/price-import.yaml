# Every night, takes over a supplier's price list. A price that is new, gone or far from the last one needs a sign-off.
label: Nightly price import
constants:
  tolerance: 0.2
nodes:
  n_start:
    type: scheduled_start
    # `unique` skips a night while an earlier list still waits for its sign-off.
    config: {first: '2026-01-01T01:00', repeat: P1D, unique: true}

  n_fetch:
    type: http
    config:
      url: https://supplier.example.com/prices
      headers: {Authorization: 'Bearer {{ secrets.SUPPLIER_TOKEN }}'}
    retry: {attempts: 5, delay: 1m, backoff: exponential}

  n_compare:
    type: script
    config:
      code: |
        const prices = Object.fromEntries(context.steps.n_fetch.body.items.map((item) => [item.sku, item.cents]));
        const { value: before = {} } = await services.state.get("prices");
        const changed = Object.keys({ ...before, ...prices }).filter((sku) => prices[sku] !== before[sku]);
        const isNear = (sku) => Math.abs(prices[sku] / before[sku] - 1) <= context.variables.tolerance;
        return { prices, changed, doubtful: changed.filter((sku) => !isNear(sku)) };

  n_stage:
    type: command
    config:
      run: cat >prices.staged.json
      stdin: '{{ steps.n_compare.prices }}'

  n_ask:
    type: http
    config:
      url: https://chat.example.com/hooks/purchasing
      json: {text: 'Check these in prices.staged.json: {{ steps.n_compare.doubtful | join(", ") }}'}
    retry: {attempts: 3, delay: 1m}

  n_sign_off:
    type: wait
    timeout: 3d

  n_publish:
    type: command
    config:
      args: [mv, prices.staged.json, prices.json]

  n_remember:
    type: script
    config:
      code: |
        const { prices, changed } = context.steps.n_compare;
        await services.state.set("prices", prices, { name: "publish" });
        return { published: changed.length };

flows:
  - {from: n_start, to: n_fetch}
  - {from: n_fetch, to: n_compare}
  - {from: n_compare, to: n_stage, when: steps.n_compare.changed}
  - {from: n_stage, to: n_publish, when: not steps.n_compare.doubtful}
  - {from: n_stage, to: n_ask, when: steps.n_compare.doubtful}
  - {from: n_ask, to: n_sign_off}
  - {from: n_sign_off, to: n_publish, when: steps.n_sign_off.approved is true}
  - {from: n_publish, to: n_remember}

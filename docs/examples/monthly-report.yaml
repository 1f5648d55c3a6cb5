# On the first of each month, writes last month's sales to a file, and sends them to the accountant once they are signed off.
label: Monthly sales report
nodes:
  n_start:
    type: scheduled_start
    # After an outage, every month that was missed still gets its report.
    config: {first: '2026-01-01T06:00', repeat: P1M, on_missed: all}

  # From the slot and not from the clock, so that a late start reports the right month.
  n_month:
    type: script
    config:
      code: |
        const [year, month] = context.slot.split("-").map(Number);
        return new Date(Date.UTC(year, month - 2)).toISOString().slice(0, 7);

  n_sales:
    type: http
    config:
      url: 'https://shop.example.com/sales?month={{ steps.n_month }}'
      headers: {Authorization: 'Bearer {{ secrets.SHOP_TOKEN }}'}
    retry: {attempts: 5, delay: 1m, backoff: exponential}

  n_report:
    type: script
    config:
      code: |
        const cents = new Map();
        for (const sale of context.steps.n_sales.body.sales) {
          cents.set(sale.region, (cents.get(sale.region) ?? 0) + sale.cents);
        }
        const lines = [...cents.keys()].sort().map((region) => `${region}: ${(cents.get(region) / 100).toFixed(2)}\n`);
        return `Sales in ${context.steps.n_month}\n${lines.join("")}`;

  n_save:
    type: command
    config:
      run: |
        set -eu
        mkdir -p reports
        cat >"reports/$MONTH.txt"
        echo "Read reports/$MONTH.txt, then: downbeat signal $DOWNBEAT_INSTANCE --data '{\"approved\": true}'"
      env: {MONTH: '{{ steps.n_month }}'}
      stdin: '{{ steps.n_report }}'

  n_ask:
    type: http
    config:
      url: https://chat.example.com/hooks/finance
      json: {text: '{{ steps.n_save.stdout | trim }}'}
    retry: {attempts: 3, delay: 1m}

  # With no answer in time, the instance fails.
  n_sign_off:
    type: wait
    timeout: 10d

  n_send:
    type: http
    config:
      url: https://accountant.example.com/reports/{{ steps.n_month }}
      method: PUT
      body: '{{ steps.n_report }}'
    retry: {attempts: 5, delay: 1m, backoff: exponential}

flows:
  - {from: n_start, to: n_month}
  - {from: n_month, to: n_sales}
  - {from: n_sales, to: n_report}
  - {from: n_report, to: n_save}
  - {from: n_save, to: n_ask}
  - {from: n_ask, to: n_sign_off}
  - {from: n_sign_off, to: n_send, when: steps.n_sign_off.approved is true}

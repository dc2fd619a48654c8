tests:
  - {id: digits, input: "order ٣", assertions: [{type: regex, value: '\d'}]}
  - {id: named, input: "2024-05", assertions: [{type: regex, value: '(?<year>\d{4})-\d\d$'}]}
  - {id: one-line, input: "a\nb", assertions: [{type: regex, value: '^b$'}]}
  - {id: flags, input: "a\nB", assertions: [{type: regex, value: '^b$', flags: im}]}

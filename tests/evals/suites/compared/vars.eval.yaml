tests:
  - id: filled
    vars: {city: {name: Oslo}, count: 3}
    input: "{{ city.name }} has {{ count }} in ${{ COLOUR }}"
    assertions: [{type: equals, value: Oslo has 3 in teal}]
  - id: one-list
    vars: {names: [a, b]}
    input: plain
    assertions: [{type: contains, value: plain}]

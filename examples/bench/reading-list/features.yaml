# No start command is given, so each app is started in the way that its files suggest.
# With `judge: false` the steps decide. Leave it out to have a model judge the evidence.
app:
  url: http://127.0.0.1:3000

features:
  - id: page
    title: The page has its heading and its list
    judge: false
    steps:
      - {action: open, path: /}
      - {action: wait_for_text, selector: h1, text: Reading list}

  - id: add
    title: A book can be added
    judge: false
    steps:
      - {action: open, path: /}
      - {action: fill, label: Title, text: Middlemarch}
      - {action: click, text: Add}
      - {action: wait_for_text, selector: "#books", text: Middlemarch}

  - id: empty-title
    title: An empty title is refused
    judge: false
    steps:
      - {action: open, path: /}
      - {action: click, text: Add}
      - {action: wait_for_text, text: Enter a title, timeout: 5000}

  - id: finish
    title: A book can be finished
    judge: false
    steps:
      - {action: open, path: /}
      - {action: fill, label: Title, text: Emma}
      - submit
      - {action: click, selector: "li:has-text('Emma') button"}
      - {action: wait_for_text, selector: "li:has-text('Emma')", text: Finished}

  - id: filter
    title: The list can be filtered
    judge: false
    steps:
      - {action: open, path: /}
      - {action: fill, label: Title, text: Ulysses}
      - submit
      - {action: wait_for_text, selector: "#books", text: Ulysses}
      - {action: select, label: Finished}
      - {action: wait_for_text, text: Showing finished books}
      - {action: wait_for_text, selector: "body:not(:has(li:has-text('Ulysses')))"}

  - id: reload
    title: The list outlasts a reload
    judge: false
    steps:
      - {action: open, path: /}
      - {action: fill, label: Title, text: Persuasion}
      - submit
      - {action: wait_for_text, selector: "#books", text: Persuasion}
      - {action: open, path: /}
      - {action: wait_for_text, selector: "#books", text: Persuasion, timeout: 5000}
      - {action: screenshot, name: reloaded}

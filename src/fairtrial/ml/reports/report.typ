// Sets out a `document.Document`.
#let report = json(bytes(sys.inputs.report))
#let (ink, grey) = (rgb("#1f3a5f"), luma(95))

// A long sequence or path has no spaces, so it gets other places at which to break.
#let wrapped(words) = words.replace(regex("\S{40}"), run => run.text + "\u{200b}")

#set document(title: report.title + ": " + report.subtitle)
#set text(font: "Libertinus Serif", size: 10pt, hyphenate: false)
#set page(
  paper: "a4",
  margin: (x: 2.2cm, top: 2cm, bottom: 2.2cm),
  footer: context text(8pt, grey)[
    #report.title · #report.subtitle #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#show heading: set text(11.5pt, ink)
#show heading: set block(above: 1.5em, below: 0.8em)
#show figure.caption: it => align(left, text(8.5pt)[
  *#it.supplement #context it.counter.display().* #it.body
])
#show figure.where(kind: table): set figure.caption(position: top)

#text(19pt, ink, weight: "bold", wrapped(report.title))
#v(-11pt)
#text(12pt, grey, report.subtitle)
#v(-4pt)
#line(length: 100%, stroke: 0.6pt + ink)
#v(-3pt)
#text(9pt, grid(
  columns: (auto, 1fr, auto, 1fr),
  gutter: 0.7em,
  ..report.facts.map(((label, value)) => (text(grey, label), wrapped(value))).flatten(),
))

#block(above: 1.4em, below: 1.2em, report.summary)

#for note in report.notes {
  let bar = (left: 2pt + rgb("#d55e00"))
  block(stroke: bar, inset: (left: 8pt, y: 2pt), spacing: 0.8em, text(9pt, wrapped(note)))
}

#if report.table != () {
  let (header, ..rows) = report.table
  set text(9pt)
  // The row after the counts is that of the run's own metric.
  show table.cell: it => if it.y in (0, 2) { strong(it) } else { it }
  show figure: set block(above: 1.5em, below: 2em)
  figure(
    caption: report.caption,
    table(
      columns: (auto, ..header.slice(1).map(name => if "%" in name { 2fr } else { 1fr })),
      align: (column, _) => if column == 0 { left } else { right },
      stroke: none,
      inset: (x: 5pt, y: 3.2pt),
      table.hline(stroke: 0.7pt),
      table.header(..header),
      table.hline(stroke: 0.4pt),
      ..rows.flatten(),
      table.hline(stroke: 0.7pt),
    ),
  )
}

#grid(
  columns: (1fr, 1fr),
  gutter: 12pt,
  ..report.figures.map(plot => figure(
    image("/" + plot.file, width: 100%, alt: plot.caption),
    caption: plot.caption,
    gap: 3pt,
  )),
)

#for section in report.sections {
  heading(section.title)
  grid(
    columns: (3.3cm, 1fr),
    gutter: 0.9em,
    ..section.fields.map(((label, words)) => (text(grey, wrapped(label)), wrapped(words))).flatten(),
  )
}

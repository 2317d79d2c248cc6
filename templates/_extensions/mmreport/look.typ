#set table(inset: (x: 6pt, y: 4pt), stroke: (_, row) => (bottom: if row == 0 { 0.7pt } else { 0.3pt + luma(205) }))
#show table: set text(size: 9.5pt)
#show table: it => align(center, it)
#show table: set par(justify: false)
#show table.cell.where(y: 0): strong
#show figure.caption: set text(size: 9.5pt)
#show figure.where(kind: "quarto-float-tbl"): set block(breakable: true)

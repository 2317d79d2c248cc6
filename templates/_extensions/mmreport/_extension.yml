title: The mmreport look
author: The mmreport developers
version: 0.1.0
quarto-required: ">=1.6.0"
contributes:
  formats:
    common:
      execute:
        warning: false
      tbl-colwidths: false
      filters:
        - at: post-render
          path: literal.lua
    html:
      theme: [default, look.scss]
      highlight-style: github
      toc: true
      toc-title: On this page
      toc-depth: 2
      code-fold: true
      code-overflow: scroll
      anchor-sections: false
      # Together these make one file that asks nothing of the network.
      embed-resources: true
      html-math-method: mathml
    docx:
      reference-doc: look.docx
      filters:
        - at: post-render
          path: formats.lua
      execute:
        echo: false
    typst:
      papersize: a4
      margin: { x: 2.4cm, y: 2.6cm }
      fontsize: 10.5pt
      include-in-header: look.typ
      filters:
        - at: post-render
          path: formats.lua
      execute:
        echo: false
    gfm:
      output-ext: md
      wrap: none
      filters:
        - at: post-render
          path: formats.lua
      execute:
        echo: false

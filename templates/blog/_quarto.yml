project:
  type: website
  output-dir: _site

website:
  title: __TITLE__
  description: Notes on mixed models
  site-url: __URL__  # where the site is published; the feed's links need it
  open-graph: true
  search: true
  navbar:
    right:
      - about.qmd
      - icon: rss
        href: index.xml
        aria-label: Feed

format:
  html:
    theme: [default, _extensions/mmreport/look.scss, site.scss]
    highlight-style: github
    html-math-method: mathml
    toc: true
    toc-title: On this page
    toc-depth: 2
    code-fold: true
    code-overflow: scroll
    anchor-sections: false

tbl-colwidths: false
filters:
  - at: post-render
    path: _extensions/mmreport/literal.lua

execute:
  warning: false
  freeze: false  # Quarto's own store of results would not notice a changed data file

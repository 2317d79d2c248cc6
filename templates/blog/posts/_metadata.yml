# Settings for every post. A post's own header overrides them.
author: __AUTHOR__
date-format: D MMMM YYYY
code-tools: true

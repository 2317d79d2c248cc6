-- What Word, Typst and Markdown each need, once Quarto has numbered the figures and tables.

-- Pandoc's Markdown writer garbles backslashes and entities, and escapes too little for readers that look for
-- mathematics after parsing. Those pair no delimiters across elements.
local function literal_in_markdown(word)
  if word.text:find("[\\$]") or word.text:find("&#?%w+;") then
    local escaped = word.text:gsub("[!-/:-@[-`{-~]", function(mark)
      return mark:find("[\\$]") and ("<span>&#%d;</span>"):format(mark:byte()) or "\\" .. mark
    end)
    return pandoc.RawInline("markdown", escaped)
  end
end

-- An image with attributes would be written as HTML, which Hugo leaves out.
local function plain_image(image)
  local alt = image.attributes["fig-alt"] or image.attributes["alt"]
  return pandoc.Image(alt and pandoc.Inlines(alt) or image.caption, image.src)
end

-- Typst would set two hyphens as a dash.
local function literal_in_typst(word)
  if word.text:find("--", 1, true) then
    return pandoc.RawInline("typst", '#"' .. word.text:gsub('[\\"]', "\\%0") .. '";')
  end
end

-- A block is only as wide as its contents, so a table inside one would not be centred.
local function div_in_typst(div)
  if div.classes:includes("table-note") then
    local opening = pandoc.RawBlock("typst", "#align(center, text(size: 8.5pt, fill: luma(80))[")
    return pandoc.Blocks({ opening }) .. div.content .. { pandoc.RawBlock("typst", "])") }
  elseif div.identifier == "" and (div.classes:includes("cell") or div.classes:includes("cell-output-display")) then
    return div.content
  end
end

local function note_in_word(div)
  if div.classes:includes("table-note") then
    div.attributes["custom-style"] = "Table Note"
    return div
  end
end

-- Quarto frames each figure and table in a table of one cell, which centres every column and lets a caption stray
-- to another page. Without the frame, these styles keep the parts together.
local function unframed(contents)
  local is_table = false
  contents:walk({ Table = function() is_table = true end })
  if is_table then
    return contents:walk({
      RawInline = function(raw) return pandoc.RawInline(raw.format, (raw.text:gsub("ImageCaption", "TableCaption"))) end,
    })
  end
  local function picture(line)
    if line.content:find_if(function(part) return part.t == "Image" end) then
      return pandoc.Div(pandoc.Para(line.content), { ["custom-style"] = "Captioned Figure" })
    end
  end
  return contents:walk({ Plain = picture, Para = picture })
end

-- Columns would otherwise be of one width, and long names would break.
local function table_in_word(grid)
  local rows = grid.head.rows .. (grid.bodies[1] and grid.bodies[1].body or {})
  if #grid.colspecs == 1 and #rows == 1 then
    return unframed(rows[1].cells[1].contents)
  end
  if #grid.head.rows == 0 then
    return nil -- a layout of panels
  end
  local widths, total = {}, 0
  for column in ipairs(grid.colspecs) do
    local longest = 0
    for number, row in ipairs(rows) do
      local length = row.cells[column] and pandoc.text.len(pandoc.utils.stringify(row.cells[column].contents)) or 0
      longest = math.max(longest, math.min(length, number == 1 and 12 or 40)) -- a heading may wrap
    end
    widths[column], total = longest + 3, total + longest + 3
  end
  for column, spec in ipairs(grid.colspecs) do
    grid.colspecs[column] = { spec[1], widths[column] / total }
  end
  return grid
end

-- LibreOffice takes the alignment marks of Word's equation arrays for errors. Lines that are flush left need none.
local function math_in_word(math)
  local rows = math.text:match("^%s*\\begin{aligned}(\n& .*)\\end{aligned}%s*$")
  local unmarked = rows and rows:gsub("\n& ", "\n")
  if unmarked and not unmarked:find("&") then
    math.text = "\\begin{array}{l}" .. unmarked .. "\\end{array}"
    return math
  end
end

if FORMAT == "docx" then
  return { { Div = note_in_word, Math = math_in_word, Table = table_in_word } }
elseif FORMAT == "typst" then
  return { { Str = literal_in_typst, Div = div_in_typst } }
end
return { { Image = plain_image }, { Str = literal_in_markdown } }

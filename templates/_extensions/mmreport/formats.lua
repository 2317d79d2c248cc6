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

local function style_note(div)
  if div.classes:includes("table-note") then
    div.attributes["custom-style"] = "Table Note"
    return div
  end
end

if FORMAT == "docx" then
  return { { Div = style_note } }
elseif FORMAT == "typst" then
  return { { Str = literal_in_typst } }
end
return { { Image = plain_image }, { Str = literal_in_markdown } }

-- mmreport puts a word joiner before each brace in a user's text, so that Quarto sees no shortcode there.
-- Shortcodes have been expanded by now, and the text can be given back exactly as it was.

local function unguard(text)
  return (text:gsub("\u{2060}([{}])", "%1"))
end

local function unguard_text(element)
  element.text = unguard(element.text)
  return element
end

local function unguard_attributes(element)
  for name, value in pairs(element.attributes) do
    element.attributes[name] = unguard(value)
  end
  return element
end

return {
  { Str = unguard_text, Code = unguard_text, CodeBlock = unguard_text, Image = unguard_attributes, Div = unguard_attributes },
}

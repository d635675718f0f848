-- Numbers and names as text, and the buffers that show them.
local M = {}

local MAX_LINE_BYTES = 10000

---@param part number
---@param whole number
---@return string
function M.share(part, whole)
  return ('%5.1f%%'):format(whole ~= 0 and 100 * part / whole or 0)
end

---A name from a trace stays on its line.
---@param name string
---@return string
function M.printable(name)
  return (name:gsub('%c', '?'))
end

---Shows the scratch buffer of this name in a window, making it first if need be.
---@param name string
---@return integer buffer
function M.show_buffer(name)
  local buffer = vim.fn.bufadd('diaghost://' .. name)
  vim.bo[buffer].buftype = 'nofile'
  vim.bo[buffer].swapfile = false
  vim.bo[buffer].modeline = false
  vim.bo[buffer].undolevels = -1
  vim.fn.bufload(buffer)
  if vim.fn.bufwinid(buffer) < 0 then
    local window = vim.api.nvim_open_win(buffer, false, { split = 'below', win = -1, height = 14 })
    vim.wo[window][0].wrap = false
  end
  return buffer
end

---@param buffer integer
---@param lines string[]
---@param first? integer Replaces the lines from this one, counted from 0
---@param last? integer Up to this one
function M.write(buffer, lines, first, last)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, first or 0, last or -1, false, lines)
  vim.bo[buffer].modifiable = false
end

---Adds text at the end, as a terminal would, and keeps the last `max_lines` lines.
---@param buffer integer
---@param more string
---@param max_lines integer
function M.append(buffer, more, max_lines)
  local unfinished = vim.api.nvim_buf_get_lines(buffer, -2, -1, false)[1]:sub(-MAX_LINE_BYTES)
  M.write(buffer, vim.split(unfinished .. more, '\r?\n'), -2)
  M.write(buffer, {}, 0, math.max(vim.api.nvim_buf_line_count(buffer) - max_lines, 0))
end

return M

-- The call tree in a buffer. Tab opens and closes a call; Enter goes to its hottest line.
local host = require('diaghost.host')
local text = require('diaghost.text')

local M = {}

local MAX_INDENT = 40
local MAX_CHILDREN = 2000

---@class diaghost.Row
---@field id string
---@field name string
---@field module string
---@field file string?
---@field line integer?
---@field self number
---@field total number
---@field depth integer
---@field childCount integer

---@class diaghost.Tree
---@field session string
---@field method string
---@field buffer integer
---@field total number
---@field rows diaghost.Row[]

---@param tree diaghost.Tree
---@param index integer
---@return boolean
local function is_open(tree, index)
  return tree.rows[index + 1] ~= nil and tree.rows[index + 1].depth > tree.rows[index].depth
end

---@param tree diaghost.Tree
local function render(tree)
  local lines = { ' Total    Self  Function' }
  for index, row in ipairs(tree.rows) do
    lines[index + 1] = ('%s  %s  %s%s %s  %s'):format(
      text.share(row.total, tree.total),
      text.share(row.self, tree.total),
      (' '):rep(math.min(row.depth, MAX_INDENT)),
      row.childCount == 0 and ' ' or is_open(tree, index) and '▾' or '▸',
      text.printable(row.name),
      text.printable(row.module)
    )
  end
  text.write(tree.buffer, lines)
end

---@async
---@param tree diaghost.Tree
---@param node string? The roots, with the hot path, if nil
---@return diaghost.Row[]
local function load(tree, node)
  local result = host.request(tree.method, { session = tree.session, node = node, limit = MAX_CHILDREN })
  if result.count > MAX_CHILDREN then
    vim.notify(('diaghost: the heaviest %d of %d calls are shown'):format(MAX_CHILDREN, result.count))
  end
  tree.total = result.total
  return result.rows
end

---@async
---@param tree diaghost.Tree
---@param index integer
local function toggle(tree, index)
  local rows, after = tree.rows, index + 1
  while rows[after] and rows[after].depth > rows[index].depth do
    after = after + 1
  end
  local children = is_open(tree, index) and {} or load(tree, rows[index].id)
  -- If another key was faster than the host, these indexes no longer hold.
  if tree.rows == rows then
    tree.rows = vim.list_extend(vim.list_extend(vim.list_slice(rows, 1, index), children), rows, after)
    render(tree)
  end
end

---@async
---@param tree diaghost.Tree
---@param index integer
local function go_to_source(tree, index)
  local row = tree.rows[index]
  if type(row.file) ~= 'string' or type(row.line) ~= 'number' then
    error(text.printable(row.name) .. ' has no source line', 0)
  end
  local line = host.request('source/get', { session = tree.session, file = row.file, line = row.line }).line
  vim.cmd.wincmd('p')
  vim.api.nvim_set_current_buf(vim.fn.bufadd(host.from_host(row.file)))
  vim.bo.buflisted = true
  vim.fn.cursor(line, 1)
end

---@async
---@param session string
---@param method string profile/callTree or profile/bottomUp
function M.show(session, method)
  ---@type diaghost.Tree
  local tree = { session = session, method = method, buffer = 0, total = 0, rows = {} }
  tree.rows = load(tree)
  tree.buffer = text.show_buffer('tree')
  for key, action in pairs({ ['<Tab>'] = toggle, ['<CR>'] = go_to_source }) do
    vim.keymap.set('n', key, function()
      local index = vim.fn.line('.') - 1
      if tree.rows[index] then
        host.async(function()
          action(tree, index)
        end)
      end
    end, { buffer = tree.buffer })
  end
  render(tree)
  vim.api.nvim_set_current_win(vim.fn.bufwinid(tree.buffer))
end

return M

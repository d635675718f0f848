-- Each line's share in the sign column, redder with self time.
local host = require('diaghost.host')

local M = { enabled = true }

local namespace = vim.api.nvim_create_namespace('diaghost.heat')
local SETTLE_MS = 150

---@type string?
local session
local is_pending = false

vim.api.nvim_set_hl(0, 'DiaghostHot', { link = 'DiagnosticError', default = true })
vim.api.nvim_set_hl(0, 'DiaghostWarm', { link = 'DiagnosticWarn', default = true })
vim.api.nvim_set_hl(0, 'DiaghostCalls', { link = 'Comment', default = true })

---@async
---@param buffer integer
local function paint(buffer)
  local asked, result = session, { lines = {} }
  if asked and M.enabled then
    -- Attached, the host sees unsaved edits, and answers hover, inlay hints and code lenses too.
    vim.lsp.buf_attach_client(buffer, host.client().id)
    local file = host.to_host(vim.api.nvim_buf_get_name(buffer))
    -- A session without stacks, or one closed meanwhile, is no reason to complain at every keystroke.
    local ok, answer = pcall(host.request, 'profile/hotLines', { session = asked, file = file })
    result = ok and M.enabled and answer or result
  end
  if asked ~= session or not vim.api.nvim_buf_is_loaded(buffer) then
    return
  end
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for _, line in ipairs(result.lines) do
    local own, percent = line.self / result.total, math.floor(100 * line.total / result.total + 0.5)
    if percent >= 1 and line.line <= vim.api.nvim_buf_line_count(buffer) then
      vim.api.nvim_buf_set_extmark(buffer, namespace, line.line - 1, 0, {
        -- A sign has two cells.
        sign_text = ('%2d'):format(math.min(percent, 99)),
        sign_hl_group = own >= 0.2 and 'DiaghostHot' or own >= 0.02 and 'DiaghostWarm' or 'DiaghostCalls',
      })
    end
  end
end

local function paint_all()
  is_pending = false
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local is_file = vim.bo[buffer].buftype == '' and vim.api.nvim_buf_get_name(buffer) ~= ''
    if is_file and vim.api.nvim_buf_is_loaded(buffer) and (not session or vim.fn.bufwinid(buffer) >= 0) then
      host.async(function()
        paint(buffer)
      end)
    end
  end
end

function M.refresh()
  if not is_pending then
    is_pending = true
    vim.defer_fn(paint_all, SETTLE_MS)
  end
end

---@param handle string? nil removes the heat
function M.show(handle)
  session = handle
  M.refresh()
end

vim.api.nvim_create_autocmd({ 'BufWinEnter', 'TabEnter', 'TextChanged', 'InsertLeave' }, {
  group = vim.api.nvim_create_augroup('diaghost.heat', {}),
  callback = function()
    M.refresh()
  end,
})

return M

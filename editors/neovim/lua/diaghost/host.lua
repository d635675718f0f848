-- The host's process, as one of Neovim's own LSP clients. It starts on first use, and again if it has died.
local M = {}

---@class diaghost.Options
---@field cmd string[] How to run the host, such as { 'ssh', 'HOST', 'diaghost', 'serve' }
---@field path_map table<string, string> For a host elsewhere: from a folder here to the same folder there
---@field prefix_maps table<string, string> From a folder that sources were built in to the one that has them

---@type diaghost.Options
M.options = { cmd = { 'diaghost', 'serve' }, path_map = {}, prefix_maps = {} }

---@type table<string, fun(params: table)>
M.on = {}

---@type integer?
local client_id

---@param path string
---@param backwards boolean
---@return string
local function translate(path, backwards)
  local best_from, best_to = '', ''
  for here, there in pairs(M.options.path_map) do
    local from, to = vim.fs.normalize(here), vim.fs.normalize(there)
    if backwards then
      from, to = to, from
    end
    if #from > #best_from and vim.startswith(path .. '/', from .. '/') then
      best_from, best_to = from, to
    end
  end
  return best_to .. path:sub(#best_from + 1)
end

---@param path string
---@return string
function M.to_host(path)
  return translate(vim.fs.normalize(vim.fs.abspath(path), { expand_env = false }), false)
end

---@param path string
---@return string
function M.from_host(path)
  return translate(path, true)
end

---@return boolean
function M.is_remote()
  return M.options.cmd[2] ~= 'serve'
end

---Neovim's client knows only local paths, so documents are renamed on their way out.
---@param dispatchers vim.lsp.rpc.Dispatchers
---@return vim.lsp.rpc.PublicClient
local function connect(dispatchers)
  local rpc = vim.lsp.rpc.start(M.options.cmd, dispatchers)
  for _, name in ipairs({ 'request', 'notify' }) do
    local send = rpc[name]
    rpc[name] = function(method, params, ...)
      if type(params) == 'table' and params.textDocument and vim.startswith(params.textDocument.uri, 'file:') then
        local uri = vim.uri_from_fname(M.to_host(vim.uri_to_fname(params.textDocument.uri)))
        params = vim.tbl_deep_extend('force', params, { textDocument = { uri = uri } })
      end
      return send(method, params, ...)
    end
  end
  return rpc
end

---@return vim.lsp.Client
function M.client()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  if client and not client:is_stopped() then
    return client
  end
  if vim.fn.executable(M.options.cmd[1]) == 0 then
    error(("Cannot run '%s': install diaghost, or pass cmd to setup()"):format(M.options.cmd[1]), 0)
  end

  ---@type table<string, lsp.Handler>
  local handlers = {}
  for _, method in ipairs({ 'session/output', 'session/didChange', 'session/didStop' }) do
    handlers[method] = function(_, params)
      M.on[method](params)
    end
  end
  client_id = vim.lsp.start({
    name = 'diaghost',
    cmd = connect,
    root_dir = M.to_host('.'),
    -- Nothing runs here but what the user types after :Diaghost record.
    init_options = { trusted = true, prefixMaps = M.options.prefix_maps },
    handlers = handlers,
    on_exit = vim.schedule_wrap(function()
      M.on.exit({})
    end),
  }, { attach = false })
  client = assert(client_id and vim.lsp.get_client_by_id(client_id), 'The host did not start')
  vim.wait(30000, function()
    return client.initialized or client:is_stopped()
  end, 5)
  assert(client.initialized, 'The host did not answer: :checkhealth vim.lsp shows its log')
  return client
end

---Sends a request and waits for its result, inside M.async. An error ends the whole action.
---@async
---@param method string
---@param params table
---@return table
function M.request(method, params)
  local action = coroutine.running()
  ---@diagnostic disable-next-line: param-type-mismatch
  M.client():request(method, params, function(failure, result)
    coroutine.resume(action, failure, result)
  end)
  local failure, result = coroutine.yield()
  if failure then
    error(failure.message, 0)
  end
  return result
end

---Runs an action that may wait for the host without holding up the editor.
---@param action async fun()
function M.async(action)
  coroutine.wrap(function()
    local ok, failure = pcall(action)
    if not ok then
      vim.notify('diaghost: ' .. tostring(failure), vim.log.levels.ERROR)
    end
  end)()
end

return M

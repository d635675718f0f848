vim.api.nvim_create_user_command('Diaghost', function(command)
  require('diaghost').run(command.fargs)
end, {
  nargs = '+',
  desc = 'Record, open and compare profiles',
  complete = function(word, line)
    return require('diaghost').complete(word, line)
  end,
})

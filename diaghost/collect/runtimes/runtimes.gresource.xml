<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/diaghost/runtimes">
    <file>diaghost.cjs</file>
    <file>diaghost.jl</file>
    <file>sitecustomize.py</file>
    <file>unwinder.jl</file>
  </gresource>
</gresources>

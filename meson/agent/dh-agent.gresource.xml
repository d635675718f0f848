<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/diaghost/agent">
    <file>agent.bin</file>
  </gresource>
</gresources>

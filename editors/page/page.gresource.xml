<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/diaghost">
    <file>page.js</file>
    <file>page.css</file>
    <file>icon.svg</file>
  </gresource>
</gresources>

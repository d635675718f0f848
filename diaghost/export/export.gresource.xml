<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/diaghost/export">
    <file>report.html</file>
  </gresource>
</gresources>

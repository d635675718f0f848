<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/diaghost/benchmarks">
    <file>Runner.cs</file>
    <file>Runner.xml</file>
  </gresource>
</gresources>

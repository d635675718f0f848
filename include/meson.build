install_headers('diaghost/diaghost.h', 'diaghost/Diaghost.cs', subdir: 'diaghost')

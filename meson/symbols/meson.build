# Debug sections are inflated whole, which libdeflate does about three times as fast as zlib.
dependencies += cc.find_library('deflate', has_headers: ['libdeflate.h'])

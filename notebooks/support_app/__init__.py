"""The demo's app: the support assistant of Printwren, a made-up photo printer."""

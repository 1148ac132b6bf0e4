"""The calculator's look. On a phone the form stands above the results."""

CSS = """
body { background: #f4f6f8; color: #1c2630; font-family: system-ui, sans-serif; }
main { max-width: 60rem; margin: 0 auto; padding: 1.5rem 0; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; font-weight: 650; margin-bottom: .25rem; }
h2 { font-size: 1rem; font-weight: 600; margin-bottom: .5rem; }
.panes { display: grid; gap: 0 1rem; grid-template-columns: minmax(0, 1fr); align-items: start; }
@media (min-width: 46rem) { .panes { grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); } }
#results { display: block; }
.box { background: #fff; border: 1px solid #dde2e7; border-radius: .6rem; padding: 1rem;
  margin-bottom: 1rem; }
.box p { margin: .4rem 0 0; }
.box .notice { margin: 0; }
.fields { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: .75rem;
  margin: .75rem 0; }
.fields .shiny-input-container { margin: 0; width: 100%; }
.fields label { font-size: .9rem; margin-bottom: .15rem; }
.note, .hint { color: #566370; font-size: .85rem; }
.hint { font-size: .75rem; }
.figure { font-size: 2.8rem; font-weight: 700; line-height: 1; margin-right: .5rem; }
.figure.small { font-size: 1.6rem; }
p + h2 { margin-top: 1rem; }
.range { display: inline-block; }
.group { display: inline-block; background: #e3f0f8; border-radius: .4rem; padding: .2rem .6rem;
  font-weight: 600; }
.flag { background: #fff4dc; border-left: 4px solid #e69f00; border-radius: .3rem;
  padding: .6rem .8rem; }
svg { width: 100%; font-size: 12px; fill: #566370; }
@media (max-width: 30rem) { svg { font-size: 15px; } }
svg .grid { stroke: #e6eaee; }
svg .band { fill: #0072b2; opacity: .16; }
svg .line { fill: none; stroke: #0072b2; stroke-width: 2; }
svg .now { stroke: #566370; stroke-dasharray: 3 3; }
svg circle { fill: #0072b2; }
.drivers { width: 100%; table-layout: fixed; font-size: .9rem; }
.drivers th { font-weight: 400; width: 40%; padding: .15rem .5rem .15rem 0; }
.drivers td:last-child { width: 4rem; text-align: right; font-variant-numeric: tabular-nums; }
.track { background: linear-gradient(#b8c1ca, #b8c1ca) center / 1px 100% no-repeat; }
.track div { height: .8rem; }
.track .up { background: #d55e00; margin-left: 50%; }
.track .down { background: #0072b2; margin: 0 50% 0 auto; }
"""

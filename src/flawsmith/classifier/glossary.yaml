# Model-written, and not checked by a metallurgist. It says how each defect looks in a camera image.
crazing: a net of fine, shallow cracks that spreads over a wide area
inclusion: dark, narrow streaks of slag or oxide, drawn out along the rolling direction
patches: broad dark blotches with ragged borders on brighter steel
pitted surface: many tiny dark dents, scattered like pepper over a dull area
rolled-in scale: small dark flakes of oxide that the rolls pressed into the strip
scratches: long, straight, thin lines, often bright, cut by something hard
crack: a thin dark line that wanders and may fork
edge crack: a split that starts at the strip's edge and runs inwards
blowhole: a small round cavity left by trapped gas
roll mark: a dent or bump that comes back at even distances along the strip
sliver: a thin tongue of metal, joined at one end and lifting at the other
lamination: a layer inside the sheet that has come apart, and shows as a blister or a flap
hole: an opening right through the sheet, with torn borders
dent: a smooth hollow, bright on one side and shaded on the other
oil stain: a smooth dark smear with soft borders and no depth
water spot: a pale ring or drop shape left where water dried
rust: rough reddish-brown spots of corrosion
fold: a straight ridge where the sheet doubled over and was rolled flat

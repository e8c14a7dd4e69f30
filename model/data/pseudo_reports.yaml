# How labels are said in a pseudo-report. One phrasing is drawn for each label.
# A key is a label in lower case, or label/qualifier. The slots hold the label's other qualifiers:
#   {grade} mild   {gradely} mildly   {side} left base   {where} in the left base, or on the left
#   {name} the label itself

grades: [borderline, mild, moderate, severe, small, large, multiple, scattered, patchy, streaky,
  focal, diffuse, round, irregular, reticular, interstitial, chronic, acute, healed, prominent,
  enlarged, degenerative, elevated, flattened, tortuous, blunted, obscured, abnormal]
adverbs: {mild: mildly, moderate: moderately, severe: severely}
sides: [left, right, bilateral]

# For any label without an entry below.
other: ["there is {grade} {name} {where}", "{grade} {name} {where}"]

present:
  cardiomegaly: &cardiomegaly
    - "there is {grade} cardiomegaly"
    - "{grade} cardiomegaly"
    - "the heart is {gradely} enlarged"
    - "{grade} enlargement of the cardiac silhouette"
  cardiac shadow/enlarged: *cardiomegaly
  cardiac shadow/borderline: ["borderline heart size"]
  heart/enlarged: *cardiomegaly
  pleural effusion:
    - "there is a {grade} {side} pleural effusion"
    - "{grade} {side} pleural effusion"
    - "a {grade} {side} effusion is seen"
    - "{grade} pleural fluid {where}"
  pneumothorax:
    - "there is a {grade} {side} pneumothorax"
    - "{grade} {side} pneumothorax"
    - "a {grade} pneumothorax is present {where}"
  consolidation:
    - "there is {grade} {side} consolidation"
    - "{grade} consolidation {where}"
    - "{grade} {side} consolidation is present"
  pulmonary edema: &edema
    - "there is {grade} {side} pulmonary edema"
    - "{grade} {side} edema"
    - "{grade} edema is present {where}"
  edema: *edema
  pulmonary congestion: ["{grade} pulmonary vascular congestion {where}"]
  pulmonary atelectasis: ["there is {grade} {side} atelectasis", "{grade} atelectasis {where}"]
  opacity: &opacity ["there is {grade} {side} opacity", "{grade} opacities {where}"]
  lung opacity: *opacity
  nodule: &nodule ["there is a {grade} {side} nodule", "a {grade} nodule is seen {where}"]
  lung lesion: *nodule
  cicatrix: ["there is {grade} scarring {where}", "{grade} {side} scarring"]
  calcinosis: ["{grade} calcifications {where}", "calcified {side}"]
  calcified granuloma: ["{grade} calcified granuloma {where}"]
  atherosclerosis: ["{grade} atherosclerotic calcifications {where}"]
  lung/hypoinflation: ["low lung volumes", "there are low lung volumes"]
  lung/hyperdistention: ["the lungs are hyperexpanded", "the lungs are hyperinflated"]
  lung, hyperlucent: ["{grade} lucency {where}"]
  thoracic vertebrae/degenerative: ["{grade} degenerative changes of the thoracic spine"]
  spine/degenerative: ["{grade} degenerative changes of the spine"]
  lumbar vertebrae/degenerative: ["{grade} degenerative changes of the lumbar spine"]
  shoulder/degenerative: ["{grade} degenerative changes of the {side} shoulder"]
  osteophyte: ["{grade} osteophytes {where}"]
  scoliosis: ["there is {grade} scoliosis", "{grade} curvature of the spine"]
  bone diseases, metabolic: ["{grade} osteopenia {where}"]
  fractures, bone: ["{grade} {side} fracture", "{grade} fractures {where}"]
  aorta/tortuous: &tortuous ["the aorta is tortuous", "tortuous aorta"]
  aorta, thoracic/tortuous: *tortuous
  diaphragm/elevated: ["{grade} elevation of the {side} hemidiaphragm"]
  diaphragm/flattened: ["flattening of the diaphragm"]
  costophrenic angle/blunted: ["{grade} blunting of the {side} costophrenic angle"]
  markings/bronchovascular: ["{grade} bronchovascular crowding"]
  markings: ["{grade} {side} markings"]
  thickening/pleura: ["{grade} pleural thickening {where}"]
  emphysema: &emphysema ["{grade} emphysematous changes", "there is {grade} emphysema"]
  pulmonary emphysema: *emphysema
  pulmonary disease, chronic obstructive: ["changes of copd"]
  catheters, indwelling: &catheter ["there is a {side} catheter", "{side} catheter in place", "{side} central line"]
  support devices: *catheter
  tube, inserted: ["there is a tube {where}"]
  implanted medical device: ["there is a {side} device", "{side} device in place"]
  surgical instruments: ["surgical clips {where}"]
  technical quality of image unsatisfactory: ["the examination is limited"]

# As in the authors' code, absence is stated for these five alone.
absent:
  - unless: [cardiomegaly, cardiac shadow/enlarged, cardiac shadow/borderline, heart/enlarged]
    say: [the heart size is normal, heart size is within normal limits, normal cardiac silhouette,
      the heart is not enlarged]
  - unless: [pulmonary edema, pulmonary congestion, edema]
    deny: [pulmonary edema, edema]
  - unless: [consolidation, airspace disease, pneumonia]
    deny: [focal consolidation, consolidation]
  - unless: [pneumothorax, hydropneumothorax, hemopneumothorax]
    deny: [pneumothorax]
  - unless: [pleural effusion, hydropneumothorax, hemopneumothorax, hemothorax]
    deny: [pleural effusion, effusion]

denied_share: 0.7  # the chance that each is said
normal: [no acute abnormality]  # if nothing else is

# {names} is one or two of the names under `deny`.
denials: ["no {names}", "there is no {names}", "no {names} is seen", "no evidence of {names}"]

# For every schema but MeSH: CheXpert's, PadChest's, NIH's and your own. `present` adds to the
# entries above, and any other key replaces its namesake.
beyond_mesh:
  present:
    enlarged cardiomediastinum:
      ["the cardiomediastinal silhouette is enlarged", "widened mediastinum", "the mediastinum is widened"]
    pneumonia: ["there is {side} pneumonia", "findings are consistent with {side} pneumonia"]
    atelectasis:
      ["there is {side} atelectasis", "atelectasis {where}", "{side} atelectasis is present"]
    laminar atelectasis: ["linear atelectasis {where}", "there is {side} subsegmental atelectasis"]
    pleural other: &thickening ["there is {side} pleural thickening", "pleural thickening {where}"]
    pleural thickening: *thickening
    fracture: ["there is a {side} fracture", "a fracture is seen {where}"]
    support devices: ["support devices are in place", "lines and tubes are in place", "there is a catheter"]
    effusion: ["there is a {side} pleural effusion", "{side} pleural effusion", "a {side} effusion is seen"]
    infiltration: &infiltrate ["there is a {side} infiltrate", "patchy airspace opacity {where}"]
    infiltrates: *infiltrate
    mass: ["there is a {side} mass", "a mass is seen {where}"]
    hernia: ["there is a hiatal hernia", "hiatal hernia"]
    fibrosis: ["there is {side} fibrosis", "fibrotic scarring {where}"]
    copd signs: ["changes of copd", "the lungs are hyperinflated"]
    air trapping: ["the lungs are hyperinflated"]
    hypoexpansion: ["low lung volumes"]
    aortic elongation: *tortuous
    aortic atheromatosis: ["atherosclerotic calcifications of the aorta"]
    alveolar pattern: ["airspace opacity {where}"]
    interstitial pattern: ["interstitial opacities {where}", "increased {side} interstitial markings"]
    increased density: *opacity
    callus rib fracture: ["healed {side} rib fracture"]
    vertebral degenerative changes: ["degenerative changes of the spine"]
    nsg tube: ["a nasogastric tube is in place"]
    sternotomy: ["median sternotomy wires are present"]
    suboptimal study: ["the examination is limited"]

  # PadChest's places as nouns. One that a finding already implies is left unsaid.
  places: {basal: base, basal bilateral: lung bases, apical: apex, hilar: hilum,
    hilar bilateral: hila, perihilar: perihilar region, infrahilar: infrahilar region,
    retrocardiac: retrocardiac region, paracardiac: paracardiac region, peripheral: periphery,
    diffuse bilateral: bilateral, rib: ribs, dorsal vertebrae: thoracic spine, column: spine,
    pleural: "", cardiac: "", aortic: "", central: "", tracheal: "", subsegmental: "", lobar: ""}

  absent:
    - unless_containing: [cardiomegaly, enlarged cardiomediastinum, enlarged heart, heart insufficiency]
      say: [the heart size is normal, heart size is within normal limits, normal cardiac silhouette,
        the heart is not enlarged]
    - unless_containing: [edema, congestion, heart insufficiency]
      deny: [pulmonary edema, edema]
    - unless_containing: [consolidation, pneumonia, alveolar pattern]
      deny: [focal consolidation, consolidation]
    - unless_containing: [pneumothorax]
      deny: [pneumothorax]
    - unless_containing: [effusion, hydropneumothorax, hemothorax, empyema]
      deny: [pleural effusion, effusion]

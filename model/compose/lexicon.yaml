# The words that the editor understands. It uses no sentence that holds any other word, so it never
# repeats a claim that it cannot check. Plurals need no entry.

# What a normal sentence may speak of.
#   organs, denied  its words. Those of `denied` must follow a negation
#   findings        it is not called normal if one is predicted, or if the labels lack the first
#   signs           nor if a finding is stated in one of these words
#   say             a sentence for when the reports have none. Every report covers these topics
topics:
  devices:
    denied: [tube, catheter, device, line]
    findings: [Support Devices]
  heart:
    organs: [heart, cardiac, cardio, cardiomediastinal]
    denied: [cardiomegaly]
    findings: [Cardiomegaly]
    signs: [heart, cardiac, pericardial]
    say: the heart size is normal
  mediastinum:
    organs: [mediastinum, mediastinal, cardiomediastinal]
    findings: [Enlarged Cardiomediastinum]
    signs: [aorta, aortic, atherosclerotic, hernia, mediastinum, mediastinal, adenopathy, goiter]
  vessels:
    organs: [vascularity, vasculature]
    findings: [Edema]
    signs: [vascular, hypertension, artery, bronchovascular]
  volumes:
    organs: [inflated, expanded, aerated]
    findings: [Atelectasis, Pneumothorax]
    signs: [volume, hyperexpanded, hyperinflated, emphysema, emphysematous, copd, diaphragm,
      hemidiaphragm]
  lungs:
    organs: [lung]
    findings: [Lung Opacity, Lung Lesion, Edema, Consolidation, Pneumonia, Atelectasis]
    signs: [granuloma, calcification, marking, crowding, lucency, emphysema, emphysematous, copd]
    say: the lungs are clear
  opacities:
    denied: [opacity, infiltrate, disease]
    findings: [Lung Opacity, Edema, Consolidation, Pneumonia, Atelectasis]
  consolidation:
    denied: [consolidation, pneumonia]
    findings: [Consolidation, Pneumonia]
    signs: [airspace, infiltrate]
  edema:
    denied: [edema]
    findings: [Edema]
  nodules:
    denied: [nodule, mass, masse]
    findings: [Lung Lesion]
    signs: [granuloma]
  effusion:
    denied: [effusion, fluid]
    findings: [Pleural Effusion]
    signs: [costophrenic]
    say: there is no pleural effusion
  pneumothorax:
    denied: [pneumothorax, pneumothorace]
    findings: [Pneumothorax]
    say: there is no pneumothorax
  pleura:
    denied: [thickening]
    findings: [Pleural Other]
  bones:
    organs: [bone, bony, osseous, skeletal]
    denied: [fracture]
    findings: [Fracture]
    signs: [spine, degenerative, scoliosis, osteophyte, osteopenia, rib, shoulder]
    say: there is no acute bony abnormality
# The topic in whose place each finding is stated.
places: {Enlarged Cardiomediastinum: mediastinum, Cardiomegaly: heart, Lung Opacity: opacities,
  Lung Lesion: nodules, Edema: edema, Consolidation: consolidation, Pneumonia: consolidation,
  Atelectasis: opacities, Pneumothorax: pneumothorax, Pleural Effusion: effusion,
  Pleural Other: pleura, Fracture: bones, Support Devices: devices}
# Signs that leave every topic normal. An incidental finding with no known sign leaves no organ so.
harmless: [clip, sternotomy, examination]
nothing_found: no abnormality is seen

verbs: [is, are, appear]
fillers: [a, an, the, there, of, seen, noted, identified, present, demonstrated, size, silhouette,
  pulmonary, pleural]
# Further words of normal sentences.
verdicts: [normal, normally, unremarkable, clear, intact, well]
negations: ["no", without, negative]
neutral: [and, in, for, within, limit, contour, configuration, appearance, structure, visualized,
  both, bilaterally, grossly, thorax]
after_negation: [or, any, evidence, focal, area, airspace, alveolar, acute, abnormality, finding,
  visible, definite, large, significant, suspicious]

# The details that may be predicted: each label's qualifier, and its word.
details:
  size: {mild: mild, moderate: moderate, severe: severe, small: small, large: large}
  side: {left: left, right: right, bilateral: bilateral}
  site: {base: basilar, basal: basilar, apex: apical, apical: apical, upper lobe: upper lobe,
    middle lobe: middle lobe, lower lobe: lower lobe, ribs: rib, rib: rib, clavicle: clavicle}
adverbs: {mild: mildly, moderate: moderately, severe: severely}
# Further details, which are cut from a sentence and never predicted.
cut: [minimal, trace, tiny, marked, sided, bibasilar, biapical, streaky, patchy, focal, linear,
  subsegmental, old, healed, calcified, lung]
# These findings are placed in the lung if no site is predicted: "a left lung nodule".
in_lung: [Lung Opacity, Lung Lesion, Consolidation]
sided: [Support Devices]  # "a left-sided catheter"

# Each finding in words that claim no more than its label, with the slots of pseudo_reports.yaml.
findings:
  Enlarged Cardiomediastinum:
    ["the mediastinum is {gradely} widened", "the cardiomediastinal silhouette is {gradely} enlarged"]
  Cardiomegaly: ["the heart is {gradely} enlarged", "there is {grade} cardiomegaly",
    "the cardiac silhouette is {gradely} enlarged"]
  Lung Opacity: ["there is a {grade} {side} opacity"]
  Lung Lesion: ["there is a {grade} {side} pulmonary lesion"]
  Edema: ["there is {grade} {side} pulmonary edema"]
  Consolidation: ["there is {grade} {side} consolidation"]
  Pneumonia: ["there is {side} pneumonia"]
  Atelectasis: ["there is {grade} {side} atelectasis"]
  Pneumothorax: ["there is a {grade} {side} pneumothorax"]
  Pleural Effusion: ["there is a {grade} {side} pleural effusion"]
  Pleural Other: ["there is {grade} {side} pleural thickening"]
  Fracture: ["there is a {side} fracture"]
  Support Devices: ["a {side} support device is present"]

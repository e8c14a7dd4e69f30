# The built-in labeller's phrases. Write them in lower case, with a space for a hyphen or slash.
# (a|b) is a choice and (a|) is optional. Regular plurals need no entry. The longest phrase wins,
# so "pericardial effusion" hides "effusion", and "no change" hides "no".

finding:
  Enlarged Cardiomediastinum:
    - (mediastinal|paratracheal) (mass|masses|hematoma|haematoma)
    - widen the mediastinum
  Cardiomegaly:
    - cardiomegaly
    - (|bi)(atrial|ventricular) (enlargement|dilatation|dilation)
    - (cardiac|multichamber) enlargement
    - (lv|rv|la|ra|chamber) (enlargement|dilatation|dilation)
    - (enlarged|dilated) (left|right) (atrium|ventricle)
    - (cardiomeg|cmg)
  Lung Opacity:
    - opaci(ty|fication|fied)
    - infiltrat(e|ion)
    - (airspace|air space|alveolar|interstitial|parenchymal) (lung|) (disease|process|abnormality)
    - (interstitial|reticular|reticulonodular) (lung|) (marking|pattern|prominence|change|thickening)
    - (increased|coarse|coarsened) (lung|pulmonary|parenchymal) marking
    - (patchy|streaky|hazy|linear|bandlike|band like|basilar|bibasilar|retrocardiac) density
    - (airspace|air space|parenchymal|interstitial|alveolar) (density|shadowing)
    - ground glass
    - groundglass
    - haziness
    - reticulation
    - scar(|ring|red)
    - white out
    - (whiteout|opac|opacs|ggo|infil|haze|shadowing|veiling|honeycombing)
    - (airspace|air space|alveolar) (change|filling|shadow)
    - (patchy|hazy|ill defined|fluffy|linear|streaky|band|reticular|confluent) shadow
    - (increased|focal|vague|ill defined|confluent|perihilar|basal|lobe|zone) density
    - tree in bud
  Lung Lesion:
    - nodul(e|arity)
    - micronodule
    - (nodular|nodular like|nodular appearing|masslike|mass like|spiculated) (opacity|opacification|density|lesion|focus|foci)
    - mass(|es)
    - (lung|pulmonary|lobe|cavitary|cavitating|cavitatory|coin) lesion
    - (tumor|tumour|neoplasm|carcinoma)
    - (lung|pulmonary) (cancer|malignancy|metastasis|metastases)
    - metastatic disease
    - (metastasis|metastases|mets|malignancy|cancer|spn|neoplastic|adenocarcinoma)
    - metastatic deposit
    - (nodular|rounded|round|spiculated) (shadow|lesion)
    - (spiculate|apical|zone|hilar|parenchymal|solitary|focal|discrete) lesion
    - (lung|pulmonary) secondaries
  Edema:
    - (edema|oedema)
    - (vascular|venous|pulmonary|hilar|perihilar|interstitial|central) (congestion|engorgement)
    - congestion
    - (heart|cardiac|congestive) failure
    - chf
    - (fluid|volume) overload
    - (ccf|lvf|apo|edematous|oedematous|congested|congestive|engorged|overloaded|decompensation)
    - (ventricular|lv) failure
    - failure
    - interstitial fluid
    - vascular prominence
    - (cephalization|cephalisation)
    - (lobe|zone|venous|blood|vascular) (diversion|redistribution)
    - (kerley|b|kerley a|septal) line
    - pulmonary venous hypertension
  Consolidation:
    - consolidat(ion|ed|ive)
    - consolidative (opacity|process)
    - (consol|consolid|consolidating|consolidatory)
  Pneumonia:
    - (|broncho)pneumoni(a|c)
    - infect(ion|ious)
    - (pna|lrti|infective|superinfection)
  Atelectasis:
    - atelecta(sis|ses|tic)
    - collaps(e|ed)
    - (atx|atel|atelect|atelec|microatelectasis)
  Pneumothorax:
    - pneumothora(x|ces|xes)
    - ptx
    - pleural air
    - (pneumo|pntx|pnx|ptxs|pleural gas)
    - (air|gas) (in|within) the (right|left|) pleural (space|cavity)
  Pneumothorax + Pleural Effusion:
    - (hydro|hemo|haemo)(| )pneumothora(x|ces)
  Pleural Effusion:
    - effusion
    - (pleural|subpulmonic|fissural) fluid
    - pleural collection
    - fluid (in|within|along) the (right|left|) (pleural space|fissure|minor fissure|major fissure)
    - (hydro|hemo|haemo)thorax
    - empyema
    - pleural (and|or|and or) pericardial (effusion|fluid)
    - fluid (at|in) the (right|left|) (costophrenic|cp) (angle|recess|sulcus)
    - (eff|effn|effs|effus|pleff|chylothorax)
    - fluid (tracking|) (in|within|along|into) (the|both) (right|left|) (pleural cavity|horizontal fissure|oblique fissure)
    - fluid (in|within) both pleural space
  Pleural Other:
    - (pleural|fissural|pleuroparenchymal) (thickening|plaque|calcification|reaction|scar|scarring)
    - pleural parenchymal (thickening|scar|scarring)
    - thickening of the (right|left|) (pleura|fissure|minor fissure|major fissure)
    - thickened (pleura|fissure)
    - apical (cap|capping)
    - fibro(sis|thorax)
    - pleura (is|are|appear) thickened
    - (thickening|calcification) of the (right|left|) (apical|basal|lateral|diaphragmatic|costal) pleura
    - thickening of the (horizontal|oblique) fissure
    - calcified (pleura|diaphragmatic plaque)
    - (asbestos|asbestos related) plaque
    - pleural (cap|capping|rind|peel|fibrosis|thick)
  Fracture:
    - fractur(e|ed)
    - broken rib
    - (fx|fxs|frx|fract)
    - fracture line
    - (rib|clavicle) (is|are) broken
  Support Devices:
    - (tube|catheter|cannula|drain|pigtail|sheath|introducer|electrode)
    - (picc|pic|central|venous|jugular|ij|subclavian|arterial|dialysis|midline|support) line
    - line (ends|terminates|terminating|tip|placement|courses)
    - (right|left) sided line
    - lines and tube
    - tubes and line
    - (picc|ett|ngt|ogt|cvc|cvl|iabp|lvad|ecmo|dobhoff|dobbhoff|hickman|impella)
    - swan ganz
    - (port|mediport|portacath|cath)
    - (tracheostomy|intubated)
    - (pacemaker|pacer|defibrillator|icd|aicd|stimulator|neurostimulator|generator)
    - (pacing|epicardial|atrial|ventricular) (lead|wire)
    - tip (in|at|within|overlying|overlies|projecting|projects|terminating|terminates|lies)
    - (balloon|infusion) pump
    - loop recorder
    - (device|hardware)
    - support (apparatus|equipment)
    - valve (replacement|prosthesis)
    - (prosthetic|mechanical|artificial) (aortic|mitral|heart|cardiac|) valve
    - (line|ng|nj|njt|og|dht|icc|ipc|trach|trache|ryles|pleurx|vascath|permcath|permacath|tesio|broviac|groshong|quinton|cordis|swan|powerport)
    - (ppm|crt|crtd|crtp|ilr|vad|rvad|micra|tavr|tavi|avr|mvr|intubation|reintubated)
    - (dual|single|triple|two|three|rv|ra|lv|sinus|transvenous|abandoned) lead
    - lead (tip|position|terminate|terminating|project|projecting)
    - pacing (system|box)
    - (vp|ventriculoperitoneal) shunt
    - annuloplasty
    - (metallic|bioprosthetic|tissue|transcatheter) (aortic|mitral|heart|) valve
    - (drainage|shunt|catheter) tubing

  # Outside the 14, but they rule out No Finding.
  other abnormality:
    - emphysema(|tous)
    - (copd|bulla|bullae|bullous|bleb|bronchiectasis|fibrotic|cavitation)
    - chronic obstructive
    - hyper(inflated|inflation|expanded|expansion)
    - (hernia|eventration|aneurysm|pneumomediastinum|pneumoperitoneum)
    - free (intraperitoneal|subdiaphragmatic|) air
    - (|lymph)adenopathy
    - granuloma(|ta|tous)
    - granulomatous infection
    - calcifi(ed|cation)
    - (atherosclerosis|atherosclerotic|tortuous|tortuosity|ectasia|ectatic)
    - (|levo|dextro|kypho)scolio(sis|tic)
    - (kyphosis|degenerative|spondylosis|osteophyte|spurring|arthritic|arthritis|osteopenia|deformity)
    - blunt(ed|ing)
    - pericardial (effusion|fluid)
    - (joint|knee|suprapatellar) effusion
    - (soft tissue|subcutaneous|chest wall) (edema|oedema|mass|masses)
    - (breast|thyroid|neck|abdominal) (mass|masses|nodule|carcinoma|tumor)
    - (vertebral|vertebral body) collapse
    - collapse of (a|the) (thoracic|lumbar|) (vertebra|vertebral)
    - collapsed (thoracic|lumbar|) (vertebra|vertebral)
    - cystic fibrosis
    - mass effect
    - (pneumonitis|ascites|abscess|goitre|goiter)
    - (respiratory|renal) failure
    - pneumo (mediastinum|peritoneum|pericardium)
    - (fluid|effusion) (in|within) the pericardi(um|al)

  # They take part in lists and scope, and give no label.
  tip:
    - tip
  unlabelled:
    - (abnormality|disease|process|lesion|dislocation|complication|aspiration|crowding|thickening)
    - (fractured|broken) (median|) (sternotomy|sternal|) wire
    - (wire|lead|catheter) fracture
    - fracture of (the|a|) (superior|inferior|upper|lower|uppermost|) (sternotomy|sternal wire)
    - side port
    - (mass like|failure to|failure of|hardware failure|liver failure)
    - external (cardiac|) (monitor|monitoring) (lead|wire|device)
    - (bony|osseous) opacity
    - (ecg|ekg|telemetry|monitor|monitoring|cardiac monitor|cardiac monitoring) (lead|wire|electrode)
    - oxygen (tube|cannula|line)
    - nasal cannula
    - (pleural|suture|staple|paraspinal|paravertebral|paratracheal|junction|junctional|axillary|midaxillary|clavicular|midclavicular|mid|lucent|fissural|skin|fold|white|thin|fine|tram|mach|base|first|vertical|horizontal|curvilinear|dense|sclerotic|fissure|lung) line
    - (nipple shadow|skin fold|artefact|artifact|summation|confluence|fat pad|contusion|hemorrhage|haemorrhage|ards|inflammation)
    - (from|to|of) (a|an|) (prior|previous|old|remote|past|earlier) (pneumonia|infection|empyema)
    - post (infectious|infective|pneumonic)
    - (tube|drain|catheter) (tract|track)
    - x ray tube

# The observation that a site gives when it is enlarged.
site:
  Cardiomegaly:
    - heart
    - cardiac
    - cardiopericardial
    - cardiothoracic ratio
    - (ctr|cardio thoracic ratio|hrt)
  Enlarged Cardiomediastinum:
    - mediastin(um|al)
    - cardiomediastin(um|al)
    - (cardio|cardia) mediastinal
  other site:
    - (aorta|aortic|hila|hilum|hilar|lung|trachea|thyroid|bone|osseous|soft tissue|interstitium)
    - (vasculature|vascularity|vascular|vessel|artery|arterial|vein|pulmonary|fat)
    - (mediastinal|cardiac) (lymph|fat|clip|surgery|shift|calcification)
    - heart border
    - lymph node

size:
  enlarged:
    - enlarg(ed|ement|ing)
    - (wide|widened|widening|dilated|large|prominent|prominence)
    - (increased|increasing|increase in|enlargement in)
    - (big|bulky|globular|broad|broadened|broadening|enl)
    - (larger|wider|bigger|greater) than normal
    - (above normal|raised|widen)
    - borderline to mildly enlarged
    - (above|beyond|exceeds) the upper limit of normal
  normal:
    - (normal|unremarkable|wnl|nonenlarged|nl|nml|nad|normalized|normalised|satisfactory|acceptable)
    - non (enlarged|widened|dilated)
    - normal (limit|range)
    - normally sized
    - within (the|) limit of normal
    - (upper limit|preserved|maintained)
    - (upper|top|high) (limit|range|) (of|) normal
  borderline:
    - borderline (enlarged|enlargement|large|widened|widening|)
    - (normal|upper limit of normal|upper limit normal|top normal) (to|or) (mildly|slightly|minimally|borderline|) enlarged
  stable:
    - (stable|unchanged|similar|constant)
    - (no|without|not|without any|without evidence of|no evidence of) (significant|significantly|substantial|substantially|appreciable|appreciably|relevant|definite|gross|major|) (interval|) (change|changed)
    - (no|without) (significant|substantial|appreciable|relevant|definite|gross|major|) (interval|) change (in|of|to)

cue:
  # These act on the findings after them.
  "no":
    - (no|not|without|neither|nor|never)
    - (free|clear|absence|lack) of
    - negative for
    - (rather than|instead of)
    - (isn|aren|doesn|don) t
    - (isnt|arent|doesnt|dont)
    - (unlikely|not likely) to
    - no longer (any|evidence of)
    - (nil|nothing|wo|w o|sans|zero)
    - (free|clear) from
    - (devoid of|neg for|no evidence that|no sign that)
    - (no|without) (evidence|sign|hint of)
    - far from
    - little to (suggest|indicate|support)
    - (fall|falling|stop) short of
    - (hard|difficult) to (argue|make a case) for
    - not (associated|accompanied|complicated) (with|by)
    - (cannot|can not|can t|unable to|fail to|failed to) (see|find|observe|appreciate|identify|detect|show|demonstrate|reveal|provide|support)
    - (argue|arguing|argued) against
    - (low|little) (suspicion|likelihood|probability|evidence) (for|of|to)
    - (mimic|mimicking|simulate|simulating|mistaken for)
    - (as opposed to|excludes the possibility of)
    - (lack|lacked|lacking|lacking in|is lacking in|are lacking in|none of|ruling out|unremarkable for)
    - (this|which|that|it|finding|we can|i can|effectively|essentially|virtually) (rule out|exclude)
    - no change (is seen|are seen|) (that|to suggest|suggesting|suggestive of|consistent with|typical of)
    - (not|doesn t|don t) (appear|seem) to (have|be)
    - (not|doesn t) (look|appear|seem) (as though|as if|like) there (is|are)
    - (inconsistent|incompatible) with
    - (speak|speaking|goes|go|weigh|count|evidence) against
    - (insufficient|not enough) evidence (of|for|to)
    - (unlikely|improbable|not likely|no indication|no suggestion) that
  resolution of:
    - (resolution|clearing|clearance|disappearance|resorption|reabsorption) of
    - (show|shown|undergone|demonstrate) (complete|full|interval|) resolution of
    - (complete|full|successful) (evacuation|drainage|reexpansion|re expansion) of
  maybe:
    - there (may|might|could)
    - (possibly|perhaps|maybe|potentially|potential|poss|conceivably|doubtful)
    - (little|trace|minimal) (or|to) no
    - (question|questionable|questionably|query|queried|equivocal|borderline for|suspect|susp|doubt)
    - (indeterminate|inconclusive) for
    - it (is|would be|remains) (difficult|hard|impossible|not possible) to (exclude|rule out)
    - not possible to (exclude|rule out)
    - (cannot|can t|cant|can not) be (certain|sure) (that|) there is no
    - (concern|worry|suspicion|possibility) (is|) that
    - (uncertain|unclear|not clear|not certain|difficult to tell|difficult to say) (if|whether) (there is|there are|this is|these are|it is|)
    - (cannot|can t|cant|can not|unable to) (r o|ro)
    - (consider|ddx|alternatively|plus or minus|with or without|hint of|impression of)
    - consideration (include|of|for)
    - (favored|favoured|preferred) over
    - (possibility|likelihood|probability|chance) of
    - (cannot|can not|can t|cant|could not|does not|do not|difficult to|hard to|unable to|impossible to) (entirely|completely|totally|fully|) (exclude|rule out|discount)
    - differential
    - (either|whether)
    - (correlate|correlation) (clinically|) for
    - correlate (clinically|) (with|for) (sign|symptom|sign and symptom) of
  # Hedges that a negation before them overrides: "no opacity concerning for pneumonia".
  concern:
    - (may|might|could)
    - (concerning|concern|worrisome|worrying|suspicious|suspicion) (for|of|about|regarding)
    - (c f|cf|can represent|can be seen in|can be seen with)
    - suggestion of
    - (raise|raising) (the|a) possibility of
    - (to|me|us|one) suspect
  # The finding is asked about or recalled, not seen.
  if:
    - (if|should there)
    - if there (is|are|remains|was|were)
    - to (document|ensure|confirm|assess) (complete|) (resolution|clearing) of
    - (evaluate|evaluation|evaluating|assess|assessment|assessing|eval|exam|examination|monitor|check|screening) for
    - (evaluation|detection|assessment) of (small|subtle|nondisplaced)
    - (sensitive|insensitive|sensitivity) (for|to)
    - (history|hx) of
    - (to exclude|rule out|r o)
    - (could|may|might|can) (obscure|hide|mask|miss)
    - (h o|ho|ro|risk of|risk for|treated for|treatment for|referred for|referred with|requested for|look for|looking for|surveillance for)
    - to (rule out|help exclude)
    - exclude
    - (one|you|we) would expect
    - (limit|limiting|limited|preclude|precluding) (the|) (evaluation|assessment|detection) (of|for)
    - (assessment|evaluation) of (any|possible)
    - (evaluated|assessed|screened|imaged|performed|obtained) for
    - (could|would|may|can|will) (help|better|) (exclude|rule out|detect|reveal)
    - (request|referral) (is for|was for|query|mention)
  # The same, unless they give the reason: "difficult to assess because of the effusion".
  cannot tell:
    - (too poor|inadequate|insufficient|not adequate|not enough|not possible|impossible|difficult|hard) to (show|see|detect|identify|reveal|demonstrate|assess|evaluate|judge|diagnose|confirm|comment on) (for|)
    - (cannot|can not|can t|unable to) (assess|evaluate|judge|comment on) (for|)
    - (too poor|inadequate) for
  removal of:
    - (removal|explantation|discontinuation|withdrawal|extraction|explant) of

  # These act on the findings before them.
  absent:
    - (not|no longer|cannot|can not|can t) (be|been|now|) (seen|identified|visualized|visualised|visible|present|evident|apparent|appreciated|appreciable|demonstrated|demonstrable|detected|detectable|discernible|discerned|identifiable|perceptible|noted|observed|shown|found|confirmed|redemonstrated|reproduced|suspected|conspicuous|favored|favoured)
    - nil (seen|identified|visible|evident|demonstrated|noted|detected)
    - (not|no longer) (thought|felt|considered|believed) (likely|to be present)
    - (not likely|improbable|no longer in situ|no longer in place|no longer there)
    - (not|no longer) (recurred|reaccumulated|developed|a feature|a prominent feature|a concern|suggested)
    - (none|unlikely|gone|disappeared)
    - (is|are) (lacking|missing)
    - not (supported|indicated|warranted|obvious|something|among the finding)
    - (not|doesn t|don t) (appear|seem) (to be|) (present|likely|an issue|a problem|a concern|a feature)
    - (has|have|is|are) (since|now|) (completely|fully|entirely|) (cleared|resorbed|reabsorbed|subsided|settled|reexpanded|re expanded)
    - (has|have) been (completely|fully|entirely|successfully|) (drained|evacuated|resected|excised)
    - (completely|fully) (drained|regressed)
    - (excluded|ruled out)
  unseen:
    - (may|might|can|could) (not|) be (missed|occult|overlooked)
    - (may|might) not be (seen|visible|demonstrated|apparent|evident|detected|visualized|visualised)
    - not assessed
  not excluded:
    - (cannot|can not|can t|cant|could not|not) (be|) (entirely|completely|fully|totally|wholly|) (be|) (excluded|ruled out|excludable|discounted)
    - (has|have) not been (excluded|ruled out)
    - not r o
    - (cannot|can t|cant) be r o
    - if (present|real|at all)
    - (is|are|remains|would be) (difficult|hard|impossible) to (exclude|rule out)
    - (may|might|could|can) (well|) be (considered|contributing|coexistent|superimposed upon)
    - (may|might|could) (well|) be present
    - (may|might|could) (coexist|co exist)
    - (may|might|could|would|can) (have|give|produce) (this|a similar|the same|similar) appearance
    - (may|might|could|would|can) (look|appear) (similar|the same|identical)
    - (should|must|would|needs to|has to|to) be (considered|excluded|ruled out)
    - (is|are|remains|would be) (a|another|an additional|an alternative|a further|a less likely|the main|the leading|of|) (possibility|consideration|concern)
    - (is|are|remains|would be) (included|) (in|within|on) the differential

  # These act on the findings before them, unless they stand directly before another.
  resolved:
    - (resolved|absent|cleared)
    - (show|shown|undergone|demonstrate) (complete|full|interval|) resolution
  negative:
    - (negative|neg)
  if any:
    - if any
  possible:
    - (possible|suspected|questioned|less likely)
  removed:
    - (removed|removal|discontinued|explanted|taken out|pulled out|withdrawn|pulled|extracted|retrieved)
    - out
    - (d c d|dc d|d cd|dcd|d ced|dced)

  # It acts on a finding that stands directly before it, and otherwise ends a cue's reach.
  not assessed:
    - (cannot|can not|can t) be (accurately|adequately|fully|) (assessed|evaluated)

  # The sentence says what a disease looks like, and nothing of this image.
  in general:
    - (typically|usually|normally|often|classically|generally) (appear|present|manifest|show up|show|cause|look) (as|like|with|)
    - would (typically|usually|normally|) (appear as|present as|manifest as|show up as|show as|look like|cause)

  # It denies a tube that the sentence need not name.
  extubated:
    - (extubated|extubation|decannulated|decannulation)

  # It stands for the finding before: "the left has resolved but the right persists".
  the other:
    - (left|right) (one|side|) (persist|remain|is unchanged|is stable|is larger|is smaller|has increased)
    - (small|moderate|large|trace|tiny|persist|present) (one|) on the (left|right)

  # These end a cue's reach.
  stop:
    - (but|however|although|though|yet|whereas|while|except|despite|otherwise)
    - (apart|aside) from
    - other than
    - (after|following|status post|s p|sp|save for|except for|allowing for)
    - (none|nil|absent) on the (left|right|other)
    - nil else
    - (no doubt|without doubt|no question)
    - (yes|positive|pos)
    - (no|without) (prior|previous|old|earlier|recent|relevant|) (chest|) (film|study|imaging|image|radiograph|exam|examination|comparison|x ray|cxr)
    - (no|without) (prior|previous) (available|for)
    - not (rotated|available|included|diagnostic)
    - excluded from
    - (lack|absence) of (air|aeration|volume)
    - (explain|explaining|account for|accounting for) (the|this)
    - until (resolved|cleared)
    - (check|ensure|confirm) (that|) (it has|this has|they have) (resolved|cleared)
    - (placement|insertion) of
    - replaced (by|with)
  with:
    - (with|w)
  which:
    - (which|that)
    - as (would|might|may|can|could|one would|you would)
  there is:
    - there (s|is|are|was|were|has been|have been|remain|appear to be)
  verb:
    - (is|are|was|were|has|have|remain|persist|terminate|end|project|lies)
  # After a denied finding, these start a new statement.
  present:
    - (mild|mildly|moderate|moderately|severe|small|minimal|trace|tiny|slight|marked|extensive)
    - (new|persistent|persisting|continued|ongoing|redemonstrated|redemonstration|again|only|old|healed)
    - (improved|improving|decreased|decreasing|worsened|worsening|resolving|bibasilar|scattered)
    - (no|without) (significant|substantial|appreciable|) (interval|) (increase|decrease|improvement|worsening|progression) (in|of)
    - not (significantly|substantially|) (increased|decreased|improved|worsened) (in size|)
    - (partial|partially|partly|near|nearly|almost|largely|mostly|virtually|all but|substantially|incomplete|incompletely|some|slight|not|no|without) (complete|completely|fully|entirely|total|yet|quite|) (interval|) (resolved|resolution of|clearing of|clearance of|cleared|drained|gone|disappeared)
    - (residual|recurrent|known|massive|bibasal|in situ|in place)
    - (should|could|must|can|may|to|needs to) be (removed|withdrawn|pulled)
    - (withdrawn|pulled) (back|by|to|slightly|cm|a few|approximately|into|and now)
    - (slightly|partially|partly|not|not been|not yet been) (withdrawn|removed|pulled)
    - (removed|withdrawn) and (replaced|reinserted|resited|exchanged)
    - (partial|slight|recommend|suggest|advise|require|need|consider|before|prior to|pending) (withdrawal|removal) (of|)
    - out of
    - not (seen|visualized|visualised|visible) (distally|beyond|below|inferiorly|in its entirety)
    - (no|not) (larger|smaller|bigger|worse|better|different|progressed)
    - not (seen|identified|visualized|visible|present|evident|apparent|appreciated) (on|in) (the|) (prior|previous|earlier|comparison|lateral|frontal)
    - not (seen|identified|visualized|visible|present|evident) (previously|before|yesterday)
    - previously absent
    - not (previously|well|as well|only|fully|completely)
    - if anything
    - no (more|greater|larger|worse) than

  # After another finding, these end the reach of its hedge or negation.
  likely:
    - (likely|probable|probably|prob)
  # A template's colon, and what its field for devices may list that is no device.
  field:
    - fieldcolon
  metal:
    - (sternotomy|wire|clip|stent|staple)

  # These join findings.
  likewise:
    - (as|so) (has|have)
  than:
    - than
  implies:
    - (suggest|suggesting|indicate|indicating|represent|representing|reflect|reflecting)
    - (suggestive|indicative) of
    - (consistent|compatible|in keeping|in line) with
    - (c w|cw)
    - (typical|characteristic|diagnostic) (of|for)
    - (typically|usually|commonly|normally|often|classically) (associated|seen|found) (with|in)
    - (expected|expect) (in|with)
    - in (favor|favour|support) of
    - (fit|fitting|agree) with
    - (point|pointing) (to|toward)
    - to (support|confirm|diagnose)
  example:
    - (such as|including|for example|for instance|eg|ie|namely)
  and:
    - and
    - as well as
  or:
    - or
    - and or
    - andor
  versus:
    - (versus|vs|v)

  # These tie a size to its site, or mark a site as a mere place.
  the:
    - the
  of:
    - of
  aspect:
    - (size|silhouette|contour|shadow|appearance|appearing|configuration|sized|width|structure)
  place:
    - (in|within|at|on|to|over|overlying|overlie|behind|near|above|below|along|into|beside|from)
    - (in|within|at|on|over) either (lung|side|base|apex|hemithorax|lobe)
    - (obscuring|obscure|abutting|abut|since|compared|for)
    - (in|since|of|from|last|on|dated) may

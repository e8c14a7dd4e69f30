# The built-in labeller's phrases. Write them in lower case, with a space for a hyphen or slash.
# (a|b) is a choice and (a|) is optional. Regular plurals need no entry. The longest phrase wins,
# so "pericardial effusion" hides "effusion", and "no change" hides "no".

finding:
  Enlarged Cardiomediastinum:
    - (mediastinal|paratracheal) (mass|masses|hematoma|haematoma)
  Cardiomegaly:
    - cardiomegaly
    - (|bi)(atrial|ventricular) (enlargement|dilatation|dilation)
    - (cardiac|multichamber) enlargement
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
  Lung Lesion:
    - nodul(e|arity)
    - micronodule
    - (nodular|nodular like|nodular appearing|masslike|mass like|spiculated) (opacity|opacification|density|lesion|focus|foci)
    - mass(|es)
    - (lung|pulmonary|lobe|cavitary|cavitating|cavitatory|coin) lesion
    - (tumor|tumour|neoplasm|carcinoma)
    - (lung|pulmonary) (cancer|malignancy|metastasis|metastases)
    - metastatic disease
  Edema:
    - (edema|oedema)
    - (vascular|venous|pulmonary|hilar|perihilar|interstitial|central) (congestion|engorgement)
    - congestion
    - (heart|cardiac|congestive) failure
    - chf
    - (fluid|volume) overload
  Consolidation:
    - consolidat(ion|ed|ive)
    - consolidative (opacity|process)
  Pneumonia:
    - (|broncho)pneumoni(a|c)
    - infect(ion|ious)
  Atelectasis:
    - atelecta(sis|ses|tic)
    - collaps(e|ed)
  Pneumothorax:
    - pneumothora(x|ces|xes)
    - ptx
    - pleural air
  Pneumothorax + Pleural Effusion:
    - (hydro|hemo|haemo)(| )pneumothora(x|ces)
  Pleural Effusion:
    - effusion
    - (pleural|subpulmonic|fissural) fluid
    - pleural collection
    - fluid (in|within|along) the (right|left|) (pleural space|fissure|minor fissure|major fissure)
    - (hydro|hemo|haemo)thorax
    - empyema
  Pleural Other:
    - (pleural|fissural|pleuroparenchymal) (thickening|plaque|calcification|reaction|scar|scarring)
    - pleural parenchymal (thickening|scar|scarring)
    - thickening of the (right|left|) (pleura|fissure|minor fissure|major fissure)
    - thickened (pleura|fissure)
    - apical (cap|capping)
    - fibro(sis|thorax)
  Fracture:
    - fractur(e|ed)
    - broken rib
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

  # They take part in lists and scope, and give no label.
  tip:
    - tip
  unlabelled:
    - (abnormality|disease|process|lesion|dislocation|complication|aspiration|crowding|thickening)
    - (fractured|broken) (median|) (sternotomy|sternal|) wire
    - (wire|lead|catheter) fracture
    - fracture of (the|a|) (superior|inferior|upper|lower|uppermost|) (sternotomy|sternal wire)
    - side port
    - external (cardiac|) (monitor|monitoring) (lead|wire|device)
    - (bony|osseous) opacity

# The observation that a site gives when it is enlarged.
site:
  Cardiomegaly:
    - heart
    - cardiac
    - cardiopericardial
    - cardiothoracic ratio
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
    - borderline (enlarged|enlargement|to mildly enlarged)
    - (above|beyond|exceeds) the upper limit of normal
  normal:
    - (normal|unremarkable|wnl|nonenlarged)
    - (upper|top|high) (limit|range|) (of|) normal
  borderline:
    - borderline
    - (normal|upper limit of normal|upper limit normal|top normal) (to|or) (mildly|slightly|minimally|borderline|) enlarged
  stable:
    - (stable|unchanged|similar|constant)
    - (no|without|not|without any|without evidence of|no evidence of) (significant|significantly|substantial|substantially|appreciable|appreciably|relevant|definite|gross|major|) (interval|) (change|changed)
    - (no|without) (significant|substantial|appreciable|relevant|definite|gross|major|) (interval|) change (in|of|to)

cue:
  # These act on the findings after them.
  "no":
    - (no|not|without|neither|nor|never)
    - (free|clear|absence|resolution|clearing|clearance|lack) of
    - negative for
    - (rather than|instead of)
    - (isn|aren|doesn|don) t
    - (isnt|arent|doesnt|dont)
    - (unlikely|not likely) to
    - no longer (any|evidence of)
  maybe:
    - there (may|might|could)
    - (possibly|perhaps|maybe|potentially|potential|presumed|presumably)
    - (question|questionable|questionably|query|equivocal|borderline for|suspect)
    - possibility of
    - (cannot|can not|can t|cant|could not|does not|do not|difficult to|hard to|unable to|impossible to) (entirely|completely|definitely|definitively|fully|) (exclude|rule out)
    - differential
    - (either|whether)
    - correlate (clinically|) for
  # Hedges that a negation before them overrides: "no opacity concerning for pneumonia".
  concern:
    - (may|might|could)
    - (concerning|concern|worrisome|suspicious|suspicion) (for|of)
    - suggestion of
  # The finding is asked about or recalled, not seen.
  if:
    - (if|should there)
    - if there (is|are|remains)
    - to (document|ensure|confirm|assess) (complete|) (resolution|clearing) of
    - (evaluate|evaluation|evaluating|assess|assessment|assessing|eval|exam|examination|monitor|check|screening) for
    - (evaluation|detection|assessment) of (small|subtle|nondisplaced)
    - (sensitive|insensitive|sensitivity) (for|to)
    - (history|hx) of
    - (to exclude|rule out|r o)
    - (could|may|might|can) (obscure|hide|mask|miss)
  removal of:
    - (removal|explantation|discontinuation) of

  # These act on the findings before them.
  absent:
    - (not|no longer) (clearly|definitely|definitively|currently|convincingly|) (seen|identified|visualized|visualised|visible|present|evident|apparent|appreciated|demonstrated|detected|noted|observed|suspected)
    - (none|unlikely|gone|disappeared)
    - (has|have) (since|now|completely|) cleared
    - (is|are|was|been) (excluded|ruled out|negative)
  not excluded:
    - (cannot|can not|can t|cant|could not|not) (be|) (entirely|completely|definitely|definitively|fully|totally|) (be|) (excluded|ruled out)
    - (is|are|remains|would be) (also|) (difficult|hard|impossible) to (exclude|rule out)
    - (may|might|could) (also|) be (present|considered)
    - (should|must|would) (also|) be considered
    - (is|are|remains) (also|) a (possibility|consideration|concern)
    - (is|are|remains) in the differential

  # These act on the findings before them, unless they stand directly before another.
  resolved:
    - (resolved|absent)
  possible:
    - (possible|suspected|questioned|less likely)
  removed:
    - (removed|removal|discontinued|explanted|taken out|pulled out|extubated)

  # These end a cue's reach.
  stop:
    - (but|however|although|though|yet|whereas|while|except|despite|otherwise)
    - (apart|aside) from
    - other than
    - (after|following|status post|s p)
    - (placement|insertion) of
    - replaced (by|with)
  with:
    - with
  which:
    - (which|that)
  there is:
    - there (s|is|are|was|were|has been|have been|remain|appear to be)
  verb:
    - (is|are|was|were|has|have|remain|persist|terminate|end|project)
  # After a denied finding, these start a new statement.
  present:
    - (mild|mildly|moderate|moderately|severe|small|minimal|trace|tiny|slight|marked|extensive)
    - (new|persistent|persisting|continued|ongoing|redemonstrated|redemonstration|again|only|old|healed)
    - (improved|improving|decreased|decreasing|worsened|worsening|resolving|bibasilar|scattered)
    - (no|without) (significant|substantial|appreciable|) (interval|) (increase|decrease|improvement|worsening|progression) (in|of)
    - not (significantly|substantially|) (increased|decreased|improved|worsened) (in size|)
    - (partial|partially|partly|near|nearly|almost|largely|mostly|incomplete|incompletely|not|no|without) (complete|completely|fully|entirely|yet|) (interval|) (resolved|resolution of|clearing of)
    - not (clearly|definitely|) (seen|identified|visualized|visible|present|evident|apparent|appreciated) (on|in) (the|) (prior|previous|earlier|comparison|lateral|frontal)
    - not (seen|identified|visualized|visible|present|evident) (previously|before)
    - not (previously|well|as well|only|fully|completely)
    - if (any|anything)
    - no (more|greater|larger|worse) than

  # These join findings.
  implies:
    - (suggest|suggesting|indicate|indicating|represent|representing|reflect|reflecting)
    - (suggestive|indicative) of
    - (consistent|compatible|in keeping) with
  and:
    - and
    - as well as
  or:
    - or
    - and or
    - andor
  versus:
    - (versus|vs)

  # These tie a size to its site, or mark a site as a mere place.
  the:
    - the
  of:
    - of
  aspect:
    - (size|silhouette|contour|shadow|appearance|appearing|configuration|sized|width|structure)
  place:
    - (in|within|at|on|to|over|overlying|overlie|behind|near|above|below|along|into|beside|from)
    - (obscuring|obscure|abutting|abut|since|compared|for)
